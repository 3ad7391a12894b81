// cli/flags/images.h: --online, and opening the resolver for images with the flags of
// cli/flags/registry.h. A resolver lasts as long as the command.
#pragma once

#include "cli/flags/registry.h"
#include "facts/images/resolver.h"
#include "kube/session.h"
#include "offline/preview.h"

extern const Flag online_flags[];

// For a command's table of groups.
// clang-format off
#define REGISTRY_FLAG_GROUPS                                                                       \
    {"Registries", registry_flags}, {NULL, registry_config_flags}, {NULL, registry_secret_flags}
#define ONLINE_FLAG_GROUPS                                                                         \
    {"Registries", online_flags}, {NULL, registry_flags}, {NULL, registry_config_flags},           \
    {NULL, registry_secret_flags}
// clang-format on

// The flags give the `settings` of `options`, of which only `own_namespace` counts.
MUST_USE bool image_flags_open(const Args *args, ImageResolverOptions options, ImageResolver **out,
                               Diag *diag);

// For a command that has a cluster.
MUST_USE bool image_flags_open_for_session(const Args *args, const KubeSession *session,
                                           ImageResolver **out, Diag *diag);

// *out is all zero without --online.
MUST_USE bool online_flags_open(const Args *args, PreviewRegistries *out, Diag *diag);

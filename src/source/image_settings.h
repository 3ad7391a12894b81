// source/image_settings.h: an installation's settings for registries: how they combine with a
// command's own, and which Secrets they have usher read.
#pragma once

#include "facts/images/resolver.h"
#include "oci/settings.h"
#include "policy/background.h"
#include "source/usher_config.h"

// These append the reading of pull Secrets, and are false if the arena is full. The first has only
// those that the policies name. The second adds those of the config, if a policy asks a registry.
MUST_USE bool pull_secret_accesses_add_named(Arena *arena, const PolicyNeeds *needs,
                                             Str own_namespace, PolicyAccessVec *out);
MUST_USE bool pull_secret_accesses_add(Arena *arena, const PolicyNeeds *needs,
                                       const UsherConfig *config, PolicyAccessVec *out);

// Adds the installation's settings to those that the resolver was opened with. Hosts, CAs and
// Secrets add up, and the resolver's own trusted root wins. `resolver` may be NULL.
MUST_USE bool image_resolver_use_installation(ImageResolver *resolver, const UsherConfig *config,
                                              Diag *diag);

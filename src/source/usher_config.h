// source/usher_config.h: the ConfigMap NAME-config, which holds the settings that apply to all the
// policies of an installation. Pure; a config lives in the caller's arena, and points into the data
// that it was read from.
#pragma once

#include "policy/adoption.h"
#include "policy/set.h"

#define USHER_CONFIG_CONTROLLER_KEY "controller"

// How an installation reaches registries, and which Sigstore it trusts. What is not set is empty.
typedef struct {
    StrVec plain_http, secrets;
    Str ca, trusted_root;
    bool uses_pod_pull_secrets;
} RegistryConfig;

typedef struct {
    Value data;               // the ConfigMap's `data`, unchanged
    Str name, namespace_name; // of the installation
    PolicyOptions options;    // its excluded namespaces are sorted, and include usher's own
    bool warn_only, warn_mutations, includes_leases;
    bool ignores_engine_exclusions; // see policy/dialect/engine_exclusions.h
    bool skips_unsupported;         // such a policy is a warning, and does not break its source
    bool has_controller;            // so its ConfigMaps' names cannot hold policies
    Adoption adoption;
    RegistryConfig registries; // see source/image_settings.h
    Str unknown_key; // the first unknown key, if any; no error, since a later release may know it
} UsherConfig;

// `data` is the ConfigMap's `data`, or absent for the defaults. A failure has no span.
MUST_USE bool usher_config_read(Arena *arena, Str name, Str namespace_name, Value data,
                                UsherConfig *out, Diag *diag);

// What a command's flags lay over a config. Start from {0}, which changes nothing.
typedef struct {
    // Its selectors and excluded namespaces are added to the config's own. Its release and its
    // skipping replace the config's if they are set.
    PolicyOptions options;
    Adoption adoption; // added likewise
    Value replaced;    // a map of keys of the config, such as `workloads`, and their new texts
} UsherConfigOverlay;

// The data of a config with the overlay applied. It is `data` itself if the overlay is empty.
Value usher_config_overlay(Arena *arena, Value data, const UsherConfigOverlay *overlay);

// source/usher_config.h: the ConfigMap NAME-config, which holds all that shapes registration.
// Pure; a config lives in the caller's arena and points into the data that it was read from.
#pragma once

#include "policy/set.h"

typedef struct {
    Value data; // as it was read
    Str name, namespace_name;
    PolicyOptions options; // its excluded namespaces are sorted, and include usher's own
    bool warn_only, warn_mutations, includes_leases;
    Str unknown_key; // the first, if any: it may come from a later release, so it is no failure
} UsherConfig;

// `data` is that of the ConfigMap, or absent. A failure has no span.
MUST_USE bool usher_config_read(Arena *arena, Str name, Str namespace_name, Value data,
                                UsherConfig *out, Diag *diag);

// source/well_known.h: what an installer and the server that it installs must agree on: the
// names of things, the server's rights, and how to tell that given ConfigMaps are registered.
// All of it is pure, and lives in the caller's arena, which the caller checks.
#pragma once

#include "data/value.h"

#define USHER_POLICY_LABEL "usher.internal/policy"
// On all that an installer writes. It tells apart installations that have one name.
#define USHER_NAMESPACE_LABEL "usher.internal/namespace"
#define USHER_SETTINGS_KEY "settings"
#define USHER_PACK_KEY "policy.yaml"

// These follow the installation's name.
#define USHER_CONFIG_SUFFIX "-config"
#define USHER_SECRET_SUFFIX "-tls"
#define USHER_PACK_INFIX "-pack-"

// Annotations of the validating configuration.
#define USHER_PROGRESS_ANNOTATION "usher.internal/registration"
#define USHER_SOURCES_ANNOTATION "usher.internal/sources"

#define USHER_PROBE_ANNOTATION "usher.internal/probe"

// The rules of the Role in the installation's namespace. `cert_secret` is that of --cert-secret,
// or empty.
Value usher_role_rules(Arena *arena, Str name, Str cert_secret);

// The rules of the ClusterRole, less those that the policies need (kube/rbac.h).
Value usher_cluster_role_rules(Arena *arena, Str name);

bool usher_is_config(Str name, Value config_map);
bool usher_is_policy_config_map(Str name, Value config_map);

// The value of USHER_SOURCES_ANNOTATION. `objects` is a list in any order, of which only the
// names and data of the policy ConfigMaps and of NAME-config count.
Str usher_sources_digest(Arena *arena, Str name, Value objects);

// The warning that answers a probe.
Str usher_probe_warning(Arena *arena, Str token);

// The first `digits` hex digits, at most 64, of the SHA-256 of a value. The order of keys is
// irrelevant.
Str usher_digest(Arena *arena, Value value, size_t digits);

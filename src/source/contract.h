// source/contract.h: what an installer and the server that it installs must agree on: the
// names of things, the server's rights, and how to tell that given ConfigMaps are registered.
// All of it is pure, and lives in the caller's arena, which the caller checks.
#pragma once

#include "data/value.h"

#define CONTRACT_POLICY_LABEL "usher.internal/policy"
// On all that an installer writes. It tells apart installations that have one name.
#define CONTRACT_HOME_LABEL "usher.internal/namespace"
#define CONTRACT_SETTINGS_KEY "settings"
#define CONTRACT_PACK_KEY "policy.yaml"

// These follow the installation's name.
#define CONTRACT_CONFIG_SUFFIX "-config"
#define CONTRACT_SECRET_SUFFIX "-tls"
#define CONTRACT_PACK_INFIX "-pack-"

// Annotations of the validating configuration.
#define CONTRACT_PROGRESS_ANNOTATION "usher.internal/registration"
#define CONTRACT_SOURCES_ANNOTATION "usher.internal/sources"

#define CONTRACT_PROBE_ANNOTATION "usher.internal/probe"

// The rules of the Role in the installation's namespace. `cert_secret` is that of --cert-secret,
// or empty.
Value contract_role_rules(Arena *arena, Str name, Str cert_secret);

// The rules of the ClusterRole, less those that the policies need (kube/rbac.h).
Value contract_cluster_role_rules(Arena *arena, Str name);

bool contract_is_config(Str name, Value config_map);
bool contract_is_policy(Str name, Value config_map);

// The value of CONTRACT_SOURCES_ANNOTATION. `objects` is a list in any order, of which only the
// names and data of the policy ConfigMaps and of NAME-config count.
Str contract_sources(Arena *arena, Str name, Value objects);

// The warning that answers a probe.
Str contract_probe_warning(Arena *arena, Str token);

// The first `digits` hex digits, at most 64, of the SHA-256 of a value. The order of keys is
// irrelevant.
Str contract_digest(Arena *arena, Value value, size_t digits);

// support/catalog.h: builds the policies of an installation called usher, in usher-system, from
// YAML.
#pragma once

#include "source/catalog.h"

// YAML for a ValidatingAdmissionPolicy and its binding, both called `name`. `match` is the policy's
// matchConstraints; `spec` and `binding` are further fields of their specs, in flow style.
// If `spec` has mutations, the two are of the mutating kinds.
const char *test_policy(const char *name, const char *match, const char *spec, const char *binding);

// A ConfigMap with the label of policies, and `text` under the key p.yaml.
Value test_config_map(const char *name, const char *text);

// `config` is the data of usher-config, as YAML. `previous` may be NULL.
const Catalog *test_catalog(const char *config, Value config_maps, const Catalog *previous);

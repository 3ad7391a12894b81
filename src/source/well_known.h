// source/well_known.h: the labels, annotations and object names that an installer, the server and
// the commands that inspect an installation must agree on. They are released, and must not change.
#pragma once

#include "data/value.h"

#define USHER_DEFAULT_NAMESPACE "usher-system"

// Marks a ConfigMap that holds policies.
#define USHER_POLICY_LABEL "usher.internal/policy"
// On every object that an installer writes. It tells apart installations that have the same name.
#define USHER_NAMESPACE_LABEL "usher.internal/namespace"

// The standard label that has the installation's name.
#define USHER_INSTANCE_LABEL "app.kubernetes.io/instance"
// Tells the server's objects from the controller's.
#define USHER_NAME_LABEL "app.kubernetes.io/name"

// On a policy ConfigMap that `usher policy apply` wrote.
#define USHER_APPLIED_ANNOTATION "usher.internal/applied"

// The keys of a ConfigMap that holds a pack.
#define USHER_SETTINGS_KEY "settings"
#define USHER_PACK_KEY "policy.yaml"

// In the names of objects, these follow the name of the installation.
#define USHER_CONFIG_SUFFIX "-config"
#define USHER_SECRET_SUFFIX "-tls"
#define USHER_PACK_INFIX "-pack-"
#define USHER_APPLIED_INFIX "-applied-"       // for a policy that `usher policy apply` adds
#define USHER_CONTROLLER_SUFFIX "-controller" // its Deployment, ServiceAccount, roles and Lease
#define USHER_STATUS_SUFFIX "-status"         // the ConfigMap with what each policy has done
#define USHER_REPORTS_SUFFIX "-reports"       // the ClusterRole that owns the reports
// The controller keeps what it must remember in the ConfigMaps NAME-state-0 and so on. Their number
// is fixed, so that its Role can name them and leave the policies' ConfigMaps out.
#define USHER_STATE_INFIX "-state-"
#define USHER_STATE_SHARDS 16

// Ends the name of each webhook that usher registers.
#define USHER_WEBHOOK_SUFFIX ".usher.internal"
// Begins the name, and ends the path, of the webhook that validates policy ConfigMaps.
#define USHER_VALIDATOR_GROUP "guard"
// The validator has this path for tenants' objects once that webhook fails closed.
#define USHER_TENANTS_VALIDATOR_GROUP USHER_VALIDATOR_GROUP "-tenants"

static inline bool usher_is_validator_group(Str group) {
    return str_is(group, USHER_VALIDATOR_GROUP) || str_is(group, USHER_TENANTS_VALIDATOR_GROUP);
}

// On both webhook configurations: see controller/registration/state.h.
#define USHER_STATE_ANNOTATION "usher.internal/record"
// On the validating configuration: how far registration has come, and for which ConfigMaps.
#define USHER_PROGRESS_ANNOTATION "usher.internal/registration"
#define USHER_SOURCES_ANNOTATION "usher.internal/sources"
// Beside those, while something cannot be registered: a line that says what, and one that says why.
#define USHER_REFUSED_ANNOTATION "usher.internal/refused"
// On the Secret: asks for a new CA.
#define USHER_ROTATE_ANNOTATION "usher.internal/rotate-ca"
// On an object in a dry run: asks the policy validator to reply with usher_probe_warning.
#define USHER_PROBE_ANNOTATION "usher.internal/probe"

// Whether an object is the ConfigMap NAME-config, or a ConfigMap that holds policies.
bool usher_is_config(Str name, Value config_map);
bool usher_is_policy_config_map(Str name, Value config_map);

// Whether an object has the name of a ConfigMap that the controller may write.
bool usher_is_controller_config_map(Str name, Value config_map);

// The admission warning which proves that a request with USHER_PROBE_ANNOTATION has reached usher.
Str usher_probe_warning(Arena *arena, Str token);

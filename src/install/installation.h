// install/installation.h: the options of `usher install`, and the labels that mark its objects.
//
// Start reading this folder at prepare.h (what is installed), apply.h and verify.h. All of it
// runs on one thread, and allocates its results in the caller's arena.
#pragma once

#include "k8s/object.h"
#include "policy/adoption.h"
#include "source/files.h"
#include "source/usher_config.h"
#include "source/well_known.h"

#define INSTALL_DEFAULT_NAME "usher"
#define INSTALL_DEFAULT_NAMESPACE USHER_DEFAULT_NAMESPACE
// Leaves room for the suffixes that a Deployment adds to the names of its pods.
#define INSTALL_MAX_NAME 40
// usher's default port is the kubelet's, because the firewall of a private GKE cluster allows it.
#define KUBELET_PORT 10250
#define FIRST_UNPRIVILEGED_PORT 1024

// After the name of a ServiceAccount, these name its Roles in the namespaces that policies need.
#define INSTALL_READER_SUFFIX "-reader"
#define INSTALL_CONTROLLER_POLICIES_SUFFIX "-policies"

#define REGISTRATION_GROUP "admissionregistration.k8s.io"
#define REGISTRATION_API REGISTRATION_GROUP "/v1"
#define RBAC_GROUP "rbac.authorization.k8s.io"
#define RBAC_API RBAC_GROUP "/v1"

#define LABEL_NAME USHER_NAME_LABEL
#define LABEL_INSTANCE USHER_INSTANCE_LABEL
#define LABEL_MANAGED_BY "app.kubernetes.io/managed-by"
// Marks a param that the installer wrote. It may be of any kind and name, and in any namespace.
#define LABEL_PARAM "usher.internal/param"

typedef struct {
    Str name, namespace_name;
} InstallId;

typedef struct {
    InstallId id;
    PolicyFiles policies; // excludes kube-system, unless --include-kube-system was given
    bool warn_only, warn_mutations, includes_leases, ignores_engine_exclusions;
    Adoption adoption;
    bool logs_decisions, records_decision_events;
    RegistryConfig registries;

    Str image;
    StrVec pull_secrets;
    int64_t port, replicas;
    bool host_network;
    StrVec allowed_sources; // CIDRs and namespaces for the NetworkPolicy; empty allows all

    Str cert_secret; // empty if the server manages its own certificate
    Str client_ca;   // PEM, or empty

    // For the controller.
    bool writes_reports;
    StrVec ttl_resources;  // each as "jobs.batch"
    int64_t max_deletions; // 0 leaves the choice to the controller
} Installation;

// The installation's name with a suffix such as "-config".
Str install_name(Arena *arena, InstallId id, const char *suffix);

// The labels that select an installation's pods.
Value install_pod_labels(Arena *arena, InstallId id);

// The labels that select the controller's pods. They must not match those of the server, whose
// Deployment cannot change its selector.
Value install_controller_labels(Arena *arena, InstallId id);

// The labels of every object that the installer writes.
Value install_labels(Arena *arena, InstallId id);

// An object with nothing but its type, name and labels. `namespace_name` may be empty.
Value install_object(Arena *arena, InstallId id, const char *api_version, const char *kind,
                     Str namespace_name, Str name);

// Whether an object has the pods' labels. Every object of an installation has them, including
// those that Kubernetes derives from it, such as ReplicaSets and EndpointSlices.
bool install_is_part(InstallId id, Value object);

// The same for the labels of the controller's pods, which its Lease and its state have too.
bool install_is_controller_part(InstallId id, Value object);

// Whether an object has all of the installer's labels, so that the installer may apply over it.
bool install_owns(InstallId id, Value object);

// Whether the installer may also delete the object. Labels are not enough for that, because they
// are kept when a user copies an object or an operator derives one from it. So the object must also
// be a param or be named after the installation, and must have no ownerReferences.
bool install_may_prune(InstallId id, Value object);

// "Deployment usher", or "Role team/usher-reader" for an object in another namespace than usher's.
Str install_describe(Arena *arena, InstallId id, Value object);

static inline Str install_label(Value object, const char *key) {
    return value_str(value_field(object_labels(object), key));
}

// Whether the list has an object with the same UID.
static inline bool install_list_has(Value list, Value object) {
    return value_exists(value_item_where(list, "metadata.uid", value_text(object, "metadata.uid")));
}

static inline bool install_is_kind(Value object, const char *kind) {
    return str_is(value_text(object, "kind"), kind);
}

static inline bool install_is_param(Value object) {
    return install_label(object, LABEL_PARAM).len > 0;
}

static inline bool install_is_terminating(Value object) {
    return value_is_set(value_path(object, "metadata.deletionTimestamp"));
}

static inline bool install_is_in_own_namespace(InstallId id, Value object) {
    return str_eq(value_text(object, "metadata.namespace"), id.namespace_name);
}

static inline bool install_is_policy(InstallId id, Value object) {
    return install_is_in_own_namespace(id, object) && usher_is_policy_config_map(id.name, object);
}

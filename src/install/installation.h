// install/installation.h: what a user asks `usher install` for, and how its objects are marked.
//
// Everything under install/ runs on one thread, and puts what it makes in the caller's arena.
#pragma once

#include "source/files.h"
#include "source/well_known.h"

#define INSTALL_DEFAULT_NAME "usher"
#define INSTALL_DEFAULT_NAMESPACE "usher-system"
// Leaves room for the endings that a Deployment adds to the names of its pods.
#define INSTALL_MAX_NAME 40
// The kubelet's port, and so one that the firewall of a private GKE cluster admits.
#define KUBELET_PORT 10250
#define FIRST_UNPRIVILEGED_PORT 1024

#define LABEL_NAME "app.kubernetes.io/name"
#define LABEL_INSTANCE "app.kubernetes.io/instance"
#define LABEL_MANAGED_BY "app.kubernetes.io/managed-by"
// Marks a param that the installer wrote. It may be of any kind and name, and in any namespace.
#define LABEL_PARAM "usher.internal/param"

typedef struct {
    Str name, namespace_name;
} InstallId;

typedef struct {
    InstallId id;
    PolicyFiles policies; // whose excluded namespaces include kube-system, unless it is wanted
    bool warn_only, warn_mutations, includes_leases;

    Str image;
    StrVec pull_secrets;
    int64_t port, replicas;
    bool host_network;
    StrVec allowed_sources; // address ranges and namespaces; none admits everybody

    Str cert_secret; // empty: the server keeps its own
    Str client_ca;   // PEM, or empty
} Installation;

// The installation's name with an ending such as "-config".
Str install_name(Arena *arena, InstallId id, const char *ending);

// The labels of an installation's pods, and those of every object that the installer writes.
Value install_pod_labels(Arena *arena, InstallId id);
Value install_labels(Arena *arena, InstallId id);

// An object with nothing but its type, name and labels. `namespace_name` may be empty.
Value install_object(Arena *arena, InstallId id, const char *api_version, const char *kind,
                     Str namespace_name, Str name);

// Whether an object has the pods' labels, as all of an installation has, down to what
// Kubernetes' controllers derive from it.
bool install_is_part(InstallId id, Value object);

// Whether it has the installer's labels, so that the installer may apply over it.
bool install_owns(InstallId id, Value object);

// Whether the installer may also delete it. Labels come along when somebody copies an object or an
// operator derives one from it, so this asks for the installer's kind of name, and for no owner.
bool install_may_prune(InstallId id, Value object);

// "Deployment usher", with "NAMESPACE/" before the name if that is not the installation's.
Str install_describe(Arena *arena, InstallId id, Value object);

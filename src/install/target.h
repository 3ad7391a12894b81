// install/target.h: the cluster that `install` or `uninstall` acts on, and the objects that one
// installation has there.
#pragma once

#include "install/installation.h"
#include "kube/session.h"

// The size of an arena that holds one poll of the cluster, and is reset before the next.
#define INSTALL_SCRATCH_LIMIT (512 * MIB)

typedef struct {
    Arena *arena;
    KubeSession *session;
    InstallId id;
    void (*progress)(Str line); // shows the user one line of progress
    Str kubectl_flags;          // quoted flags that make a printed command use the same cluster

    // Set by install_target_discover.
    KubeDiscovery discovery;
    KindInfoVec kinds; // the discovered kinds, in the form that manifests_make takes
} InstallTarget;

MUST_USE bool install_target_discover(InstallTarget *target, Diag *diag);

// Shows a line such as "created    Deployment usher".
void install_target_progress(const InstallTarget *target, const char *action, Str subject);

// The API address of an object, which need not exist. Its kind must be built in or served.
KubeTarget install_target_locate(const InstallTarget *target, Value object);

// Lists every object that the installer wrote, in the order in which to delete them. Leaves out the
// Namespace, and objects that are terminating.
MUST_USE bool install_target_inventory(const InstallTarget *target, Arena *arena, Value *out,
                                       Diag *diag);

// Deletes the object, with its UID and resourceVersion as preconditions. If it has changed since it
// was read, it is read again. An object that has been replaced, or no longer counts as the
// installation's, is kept, with a line of progress. That succeeds, as does one that has gone.
MUST_USE bool install_target_delete(const InstallTarget *target, Value object, Diag *diag);

// Fails, and names the owner, if the object exists and does not belong to this installation.
MUST_USE bool install_target_check_owner(const InstallTarget *target, Value object, Diag *diag);

// Sends a dry run of a ConfigMap, and returns whether it came back with usher's warning. That shows
// that the API server can call the installation. *refusal is the API server's message if the
// request was refused, and otherwise empty.
bool install_test_request_arrives(const InstallTarget *target, Arena *arena, Str *refusal);

// Sleeps for `millis`, but not past `deadline` (a time of clock_monotonic_millis). Returns false if
// the deadline had passed already.
bool install_sleep(uint64_t millis, uint64_t deadline);

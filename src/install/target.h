// install/target.h: one installation in one cluster, and what is there of it.
#pragma once

#include "install/installation.h"
#include "kube/session.h"

// For one look at a cluster, in a loop that looks many times.
#define INSTALL_SCRATCH_LIMIT (512 * MIB)

typedef struct {
    Arena *arena;
    KubeSession *session;
    InstallId id;
    void (*say)(Str line); // tells the user of progress
    Str kubectl_flags;     // that make a printed command reach the same cluster, quoted

    KubeDiscovery discovery;
    KindInfoVec kinds; // the same, as manifests_make takes them
} InstallTarget;

// Given the first five members, fills in the rest.
MUST_USE bool install_target_discover(InstallTarget *site, Diag *diag);

void install_target_report(const InstallTarget *site, const char *format, ...) PRINTF_LIKE(2, 3);

// Where an object is or would be. Its kind must be built in or served.
KubeTarget install_target_locate(const InstallTarget *site, Value object);

// A list of all that the installer wrote, in the order in which to delete it, without the
// Namespace and without what is being deleted already.
MUST_USE bool install_target_inventory(const InstallTarget *site, Arena *arena, Value *out,
                                       Diag *diag);

// Deletes this very object: not a new one of its name. One that has gone already is no failure.
MUST_USE bool install_target_delete(const InstallTarget *site, Value object, Diag *diag);

// Fails, saying whose it is, if an object that exists is not this installation's to change.
MUST_USE bool install_target_check_owner(const InstallTarget *site, Value object, Diag *diag);

// Sleeps for that long, or until `deadline` (of clock_monotonic_millis). False if that has passed.
bool install_sleep(uint64_t millis, uint64_t deadline);

static inline bool is_being_deleted(Value object) {
    return value_is_set(value_path(object, "metadata.deletionTimestamp"));
}

static inline bool is_of_kind(Value object, const char *kind) {
    return str_is(value_text(object, "kind"), kind);
}

static inline Str label_of(Value object, const char *key) {
    return value_str(value_field(value_path(object, "metadata.labels"), key));
}

static inline Str annotation_of(Value object, const char *key) {
    return value_str(value_field(value_path(object, "metadata.annotations"), key));
}

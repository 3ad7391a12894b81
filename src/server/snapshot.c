#include "server/snapshot.h"

#include <stdlib.h>

Snapshot *snapshot_new(void) {
    Snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (snapshot) {
        snapshot->arena = arena_make(SNAPSHOT_MAX_MEMORY);
        atomic_init(&snapshot->references, 1);
    }
    return snapshot;
}

Snapshot *snapshot_retain(Snapshot *snapshot) {
    atomic_fetch_add(&snapshot->references, 1);
    return snapshot;
}

void snapshot_release(Snapshot *snapshot) {
    if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) > 1)
        return;
    arena_free(&snapshot->arena);
    free(snapshot);
}

static bool has_kind(const LoadedPolicies *policies, Str kind) {
    for (size_t i = 0; i < policies->objects.len; i++)
        if (str_eq(value_text(policies->objects.items[i].value, "kind"), kind))
            return true;
    return false;
}

static bool refuse(Diag *diag, Str policy, const char *need, Str objects) {
    diag_set_fix(
        diag,
        "pass --with PATH, a file or folder that holds the %.*s objects, or --kubeconfig FILE",
        STR_ARG(objects));
    return diag_fail(diag, NO_SPAN, "policy '%.*s' needs %s, and there is no cluster to ask",
                     STR_ARG(policy), need);
}

bool snapshot_check_needs(const Snapshot *snapshot, const PolicyChoice *choice, Diag *diag) {
    const LoadedPolicies *policies = &snapshot->policies;
    const PolicyNeeds *needs = policy_set_needs(policies->set);
    if (choice->with_paths.len > 0)
        return true;
    if (needs->lookups.len > 0)
        return refuse(diag, needs->lookups, "lookups", needs->lookup_kind.kind);
    if (needs->namespaces.len > 0 && !has_kind(policies, STR("Namespace")))
        return refuse(diag, needs->namespaces, "Namespace labels", STR("Namespace"));
    if (needs->authorizer.len > 0 && !has_kind(policies, STR("RoleBinding")) &&
        !has_kind(policies, STR("ClusterRoleBinding")))
        return refuse(diag, needs->authorizer, "the authorizer", STR("RBAC"));
    for (size_t i = 0; i < needs->param_kinds.len; i++) {
        Str kind = needs->param_kinds.items[i].kind;
        if (has_kind(policies, kind))
            continue;
        if (needs->param_kinds.len == 1)
            return refuse(diag, needs->params, "params", kind);
        // It may be another policy that wants this kind.
        refuse(diag, needs->params, "params", kind);
        return diag_fail(diag, NO_SPAN,
                         "a policy needs params of kind %.*s, and there is no cluster to ask",
                         STR_ARG(kind));
    }
    return true;
}

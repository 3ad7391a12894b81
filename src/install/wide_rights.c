#include "install/wide_rights.h"

#include "install/installation.h"
#include "kube/rbac.h"

static const struct {
    const char *power, *fix;
} wordings[WIDE_SORT_COUNT] = {
    [WIDE_WRITES_ALL] = {"change or delete every resource that a wildcard covers",
                         "name the resources in the policy, in place of '*'"},
    [WIDE_READS_ALL] = {"read every resource that a wildcard covers",
                        "name the resources in the policy, in place of '*'"},
    [WIDE_SECRETS] = {"read Secrets, including the one with usher's own TLS key",
                      "treat whoever can run a pod in usher's namespace as able to read them"},
    [WIDE_POLICIES] = {"write ConfigMaps, including those that hold "
                       "usher's policies",
                       "treat the controller's ServiceAccount as a cluster administrator"},
    [WIDE_RBAC] = {"write RBAC objects. It gets neither 'escalate' nor 'bind', so the API server "
                   "refuses any that grant a permission which the controller lacks",
                   "to allow a binding, grant the controller's ServiceAccount 'bind' on that one "
                   "role, with resourceNames"},
};

static bool covers(const KindInfo *info, const char *group, const char *resource) {
    return (str_is(info->gvk.group, "*") || str_is(info->gvk.group, group)) &&
           (str_is(info->resource, "*") || str_is(info->resource, resource));
}

static void note(WideRights *wide, WideSort sort, const Policy *policy) {
    const Policy *last = wide->causes[sort].last;
    if (wide->causes[sort].count == 0)
        wide->causes[sort].first = policy;
    else if (last && policy ? str_eq(last->key, policy->key) : last == policy)
        return;
    wide->causes[sort].count++;
    wide->causes[sort].last = policy;
}

void wide_rights_note(WideRights *wide, const Policy *policy, const PolicyAccess *access) {
    KindInfo info = kube_access_resource(wide->arena, access, wide->known);
    bool stores = access->verbs & (VERB_CREATE | VERB_UPDATE | VERB_PATCH);
    bool writes = stores || access->verbs & VERB_DELETE;
    bool reaches_usher =
        access->namespace_name.len == 0 || str_eq(access->namespace_name, wide->own_namespace);
    if (str_is(info.resource, "*"))
        note(wide, writes ? WIDE_WRITES_ALL : WIDE_READS_ALL, policy);
    if (reaches_usher && access->name.len == 0 && covers(&info, "", "secrets"))
        note(wide, WIDE_SECRETS, policy);
    if (reaches_usher && writes && covers(&info, "", "configmaps"))
        note(wide, WIDE_POLICIES, policy);
    if (stores && (str_is(info.gvk.group, RBAC_GROUP) || covers(&info, RBAC_GROUP, "rolebindings")))
        note(wide, WIDE_RBAC, policy);
}

void wide_rights_warn(const WideRights *wide, DiagVec *out) {
    Arena *arena = wide->arena;
    for (size_t sort = 0; sort < WIDE_SORT_COUNT; sort++) {
        size_t count = wide->causes[sort].count;
        const Policy *first = wide->causes[sort].first;
        if (count == 0)
            continue;
        Str cause = first ? str_format(arena, "the policy '%.*s'", STR_ARG(first->name))
                          : STR("the TTL label");
        Str others = count > 1 ? str_format(arena, " and %zu more", count - 1) : STR("");
        Diag warning = {0};
        diag_set(&warning, NO_SPAN, "for %.*s%.*s, the controller may %s", STR_ARG(cause),
                 STR_ARG(others), wordings[sort].power);
        diag_set_fix(&warning, "%s", wordings[sort].fix);
        (void)VEC_PUSH(arena, out, warning);
    }
}

#include "policy/tenancy.h"

#include "k8s/object.h"
#include "policy/dialect/engines.h"
#include "policy/dialect/reader.h"

#define VERBS_TO_WRITE (VERB_CREATE | VERB_UPDATE | VERB_PATCH | VERB_DELETE)
#define ASK_ADMINISTRATOR "ask an administrator for a cluster-wide policy that does this"

// ---- Kinds ----

// The first row that fits counts. A NULL resource stands for the whole group.
static const struct {
    const char *group, *resource;
    TenancyClass class;
} classes[] = {
    {"", "configmaps", TENANCY_WRITABLE},
    {"", "events", TENANCY_WRITABLE},
    {"", "persistentvolumeclaims", TENANCY_WRITABLE},
    {"", "pods", TENANCY_WRITABLE},
    {"", "replicationcontrollers", TENANCY_WRITABLE},
    {"", "secrets", TENANCY_WRITABLE},
    {"", "serviceaccounts", TENANCY_WRITABLE},
    {"", "services", TENANCY_WRITABLE},
    {"", "endpoints", TENANCY_READABLE},
    {"", "limitranges", TENANCY_READABLE},
    {"", "namespaces", TENANCY_READABLE},
    {"", "resourcequotas", TENANCY_READABLE},
    {"apps", "controllerrevisions", TENANCY_READABLE},
    {"apps", "daemonsets", TENANCY_WRITABLE},
    {"apps", "deployments", TENANCY_WRITABLE},
    {"apps", "replicasets", TENANCY_WRITABLE},
    {"apps", "statefulsets", TENANCY_WRITABLE},
    {"autoscaling", NULL, TENANCY_WRITABLE},
    {"batch", NULL, TENANCY_WRITABLE},
    {"policy", NULL, TENANCY_WRITABLE},
    {"networking.k8s.io", "ingresses", TENANCY_WRITABLE},
    // `edit` may write these, but platforms use them to keep tenants apart.
    {"networking.k8s.io", "networkpolicies", TENANCY_READABLE},
    {"discovery.k8s.io", NULL, TENANCY_READABLE},
    {"scheduling.k8s.io", "priorityclasses", TENANCY_READABLE},
    {"gateway.networking.k8s.io", NULL, TENANCY_CUSTOM},
    {"snapshot.storage.k8s.io", NULL, TENANCY_CUSTOM},
};

static Str resource_of(const PolicyAccess *access) {
    KindInfo builtin;
    return !access->is_plural && kinds_builtin(access->gvk, &builtin) ? builtin.resource
                                                                      : access->gvk.kind;
}

static bool holds_policies(Str group) {
    for (const PolicyEngine *const *engine = policy_engines; *engine; engine++)
        for (const EngineKind *kind = (*engine)->kinds; kind->group; kind++)
            if (str_is(group, kind->group))
                return true;
    return false;
}

TenancyClass tenancy_class_of(const PolicyAccess *access) {
    Str group = access->gvk.group, resource = resource_of(access);
    if (access->subresource.len > 0 && !str_is(access->subresource, "scale"))
        return TENANCY_RESERVED;
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (str_is(group, classes[i].group) &&
            (!classes[i].resource || str_is(resource, classes[i].resource)))
            return classes[i].class;
    // The group of a CRD must have a dot, and Kubernetes keeps this suffix for itself.
    bool is_custom = str_contains(group, STR(".")) && !str_has_suffix(group, STR(".k8s.io"));
    return is_custom && !holds_policies(group) ? TENANCY_CUSTOM : TENANCY_RESERVED;
}

bool tenancy_covers_secrets(const PolicyAccess *access) {
    Str group = access->gvk.group, resource = resource_of(access);
    return (group.len == 0 || str_is(group, "*")) &&
           (str_is(resource, "secrets") || str_is(resource, "*"));
}

bool tenancy_is_token(Value object) {
    return gvk_is_secret(gvk_of(object)) &&
           str_is(value_text(object, "type"), "kubernetes.io/service-account-token");
}

// ---- What a policy reads and writes ----

// A subresource counts as its object here, since usher itself sends no request to it.
static bool add_matched(Arena *arena, const Policy *policy, PolicyAccessVec *out) {
    size_t first = out->len;
    // An access with this verb keeps the rules that name only a subresource.
    if (!policy_access_add_rules(arena, policy, policy->match.rules,
                                 (PolicyAccess){ACCESS_TARGET, VERB_PATCH}, out) ||
        (policy->match.any_resource &&
         !policy_access_add(arena, policy,
                            (PolicyAccess){ACCESS_TARGET, VERB_PATCH,
                                           .gvk = {STR("*"), STR("*"), STR("*")},
                                           .is_plural = true},
                            out)))
        return false;
    for (size_t i = first; i < out->len; i++)
        out->items[i].subresource = STR("");
    return true;
}

static bool add_lookups(Arena *arena, const Policy *policy, const CelLookupVec *lookups,
                        PolicyAccessVec *out) {
    for (size_t i = 0; i < lookups->len; i++) {
        PolicyAccess access = policy_access_of_lookup(&lookups->items[i], ACCESS_LOOKUP);
        access.verbs = VERB_LIST;
        if (!policy_access_add(arena, policy, access, out))
            return false;
    }
    return true;
}

// What the policy reads and writes, apart from the requests that it only validates.
static bool add_all(Arena *arena, const Policy *policy, PolicyAccessVec *out) {
    const PolicyExisting *existing = policy->background ? policy->background->existing : NULL;
    if (policy->kind == POLICY_MUTATING && policy_acts_at_admission(policy) &&
        !add_matched(arena, policy, out))
        return false;
    for (size_t i = 0; policy->background && i < policy->background->accesses.len; i++)
        if (!VEC_PUSH(arena, out, policy->background->accesses.items[i]))
            return false;
    return add_lookups(arena, policy, &policy->lookups, out) &&
           (!existing || add_lookups(arena, policy, &existing->lookups, out)) &&
           (policy->param_kind.kind.len == 0 ||
            policy_access_add(arena, policy,
                              (PolicyAccess){ACCESS_LOOKUP, VERB_LIST, policy->param_kind}, out));
}

// ---- The rules ----

static Span name_span(const Policy *policy) {
    return node_path(policy->document, "metadata.name").span;
}

static bool check_writes(const Policy *policy, const PolicyAccessVec *accesses, Diag *diag) {
    for (size_t i = 0; i < accesses->len; i++) {
        const PolicyAccess *access = &accesses->items[i];
        TenancyClass class = tenancy_class_of(access);
        if (!(access->verbs & VERBS_TO_WRITE) || class == TENANCY_WRITABLE ||
            class == TENANCY_CUSTOM)
            continue;
        Str group = access->gvk.group, resource = resource_of(access), part = access->subresource;
        return policy_unsupported(
            diag, name_span(policy),
            str_is(resource, "*") || str_is(group, "*") ? "name the resources, in place of '*'"
                                                        : ASK_ADMINISTRATOR,
            "a namespaced policy may not write %.*s%s%.*s%s%.*s, because usher would do that with "
            "permissions that the policy's author may lack",
            STR_ARG(resource), group.len ? "." : "", STR_ARG(group), part.len ? "/" : "",
            STR_ARG(part));
    }
    return true;
}

bool tenancy_check_background(const Policy *policy, Diag *diag) {
    return policy->namespace_name.len == 0 || !policy->background ||
           check_writes(policy, &policy->background->accesses, diag);
}

// Even a condition can pass a Secret on, one bit at a time, so the expressions do not matter. Each
// target is judged alone, so reading one tells the policy nothing about another.
static bool check_secrets(const Policy *policy, const PolicyAccessVec *accesses, Diag *diag) {
    bool reads_secrets = false;
    const PolicyAccess *other = NULL;
    for (size_t i = 0; i < accesses->len; i++) {
        const PolicyAccess *access = &accesses->items[i];
        if (tenancy_covers_secrets(access))
            reads_secrets |= access->role == ACCESS_TRIGGER || access->role == ACCESS_LOOKUP;
        else if (access->verbs & VERBS_TO_WRITE)
            other = access;
    }
    if (!reads_secrets || !other)
        return true;
    return policy_unsupported(diag, name_span(policy),
                              "put what needs a Secret into a policy of its own",
                              "a namespaced policy that reads Secrets may write only Secrets, and "
                              "this one writes %.*s",
                              STR_ARG(resource_of(other)));
}

bool tenancy_check_adopted(Arena *arena, const Policy *policy, Diag *diag) {
    PolicyAccessVec accesses = {0};
    if (policy->namespace_name.len == 0)
        return true;
    return (add_all(arena, policy, &accesses) || diag_no_memory(diag)) &&
           check_writes(policy, &accesses, diag) && check_secrets(policy, &accesses, diag);
}

bool tenancy_add_author_accesses(Arena *arena, const Policy *policy, PolicyAccessVec *out) {
    static const PolicyAccess secrets = {
        ACCESS_LOOKUP, VERB_LIST, {STR_INIT(""), STR_INIT("v1"), STR_INIT("Secret")}};
    PolicyAccessVec accesses = {0}, matched = {0};
    if (policy->namespace_name.len == 0)
        return true;
    bool has_room = add_all(arena, policy, &accesses) && add_matched(arena, policy, &matched);
    for (size_t i = 0; has_room && i < accesses.len; i++) {
        PolicyAccess access = accesses.items[i];
        // The controller reads what it generates only to keep that in step.
        bool reads = access.role != ACCESS_GENERATED && access.verbs & VERBS_TO_READ;
        access.verbs = (access.verbs & VERBS_TO_WRITE) | (reads ? VERB_LIST : 0);
        has_room = !access.verbs || VEC_PUSH(arena, out, access);
    }
    // usher logs in to registries with the Secrets that a policy names.
    if (policy->pull_secrets.len + policy->signature_secrets.len > 0)
        has_room = has_room && policy_access_add(arena, policy, secrets, out);
    // A policy that judges other users' Secrets sees their data, at admission or for a report.
    for (size_t i = 0; has_room && i < matched.len; i++)
        has_room = !tenancy_covers_secrets(&matched.items[i]) ||
                   policy_access_add(arena, policy, secrets, out);
    return has_room;
}

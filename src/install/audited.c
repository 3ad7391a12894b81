#include "install/audited.h"

#include "k8s/name_list.h"
#include "k8s/workload.h"
#include "kube/rbac.h"
#include "policy/dialect/kind_rules.h"
#include "scan/plan.h"

// A group and a resource, either of which may be "*".
typedef struct {
    Str group, resource;
} ResourcePattern;

typedef VEC(ResourcePattern) ResourcePatternVec;

typedef struct {
    Arena *arena;
    const KindInfoVec *known;
    AdmissionOperation operation; // as which a stored object is evaluated
} AuditedSearch;

// Sets *out to the narrower of the two. False if nothing matches both.
static bool narrow_part(Str a, Str b, Str *out) {
    *out = str_is(a, "*") ? b : a;
    return str_is(b, "*") || str_eq(*out, b);
}

// A rule says "*" for a custom kind, whose plural only a cluster knows.
static void add_kind(const AuditedSearch *search, Str group, Str kind, ResourcePatternVec *out) {
    size_t earlier = out->len;
    for (size_t i = 0; search->known && i < search->known->len; i++) {
        const KindInfo *info = &search->known->items[i];
        if (str_eq(info->gvk.kind, kind) && narrow_part(group, info->gvk.group, &(Str){0}))
            (void)VEC_PUSH(search->arena, out, (ResourcePattern){info->gvk.group, info->resource});
    }
    const Str *builtin = kind_pattern_resource((KindPattern){.group = STR("*"), .kind = kind});
    if (out->len > earlier)
        return;
    Str resource = builtin ? *builtin : kinds_guess(search->arena, (Gvk){.kind = kind}).resource;
    (void)VEC_PUSH(search->arena, out, (ResourcePattern){group, resource});
}

static bool is_excluded(const AuditedSearch *search, MatchRules excluded, ResourcePattern pattern) {
    for (size_t i = 0; i < excluded.len; i++) {
        const MatchRule *rule = &excluded.items[i];
        if (rule->operations & 1u << search->operation && rule->scope == MATCH_SCOPE_ANY &&
            value_item_count(rule->names) == 0 && name_list_has(rule->versions, STR("*")) &&
            name_list_matches(rule->groups, pattern.group) &&
            name_list_matches(rule->resources, pattern.resource))
            return true;
    }
    return false;
}

static void add_pattern(const AuditedSearch *search, const MatchCriteria *criteria, Str group,
                        Str written, ResourcePatternVec *out) {
    Str resource, subresource;
    if (str_cut(written, '/', &resource, &subresource) && !str_is(subresource, "*"))
        return;
    size_t kind_count = str_is(resource, "*") ? value_item_count(criteria->kinds) : 0;
    for (size_t i = 0; i < kind_count; i++)
        add_kind(search, group, value_str(criteria->kinds.items[i]), out);
    if (kind_count == 0)
        (void)VEC_PUSH(search->arena, out, (ResourcePattern){group, resource});
}

static ResourcePatternVec patterns_of(const AuditedSearch *search, const MatchCriteria *criteria) {
    ResourcePatternVec patterns = {0};
    if (criteria->any_resource)
        add_pattern(search, criteria, STR("*"), STR("*"), &patterns);
    for (size_t i = 0; !criteria->any_resource && i < criteria->rules.len; i++) {
        const MatchRule *rule = &criteria->rules.items[i];
        if (!(rule->operations & 1u << search->operation))
            continue;
        for (size_t g = 0; g < value_item_count(rule->groups); g++)
            for (size_t r = 0; r < value_item_count(rule->resources); r++)
                add_pattern(search, criteria, value_str(rule->groups.items[g]),
                            value_str(rule->resources.items[r]), &patterns);
    }
    return patterns;
}

static void add_watch(Arena *arena, ResourcePattern pattern, PolicyAccessVec *out) {
    (void)VEC_PUSH(arena, out,
                   (PolicyAccess){ACCESS_TRIGGER,
                                  VERBS_TO_READ,
                                  {pattern.group, STR("*"), pattern.resource},
                                  .is_plural = true});
}

// Adds the resources that both the policy and the binding match. Returns whether pods are one.
static bool add_common(const AuditedSearch *search, BoundPolicy bound,
                       const ResourcePatternVec *of_policy, PolicyAccessVec *out) {
    ResourcePatternVec of_binding = patterns_of(search, &bound.binding->match);
    bool has_pods = false;
    for (size_t i = 0; i < of_policy->len; i++) {
        for (size_t j = 0; j < of_binding.len; j++) {
            ResourcePattern a = of_policy->items[i], b = of_binding.items[j], both;
            if (!narrow_part(a.group, b.group, &both.group) ||
                !narrow_part(a.resource, b.resource, &both.resource) ||
                is_excluded(search, bound.policy->match.excluded, both) ||
                is_excluded(search, bound.binding->match.excluded, both))
                continue;
            add_watch(search->arena, both, out);
            has_pods |= narrow_part(both.group, STR(""), &(Str){0}) &&
                        narrow_part(both.resource, STR("pods"), &(Str){0});
        }
    }
    return has_pods;
}

void audited_add_accesses(Arena *arena, const Policy *policy, const KindInfoVec *known,
                          PolicyAccessVec *out) {
    if (scan_why_not_checked(arena, policy).len > 0)
        return;
    AuditedSearch search = {arena, known,
                            policy->kind == POLICY_MUTATING ? OPERATION_UPDATE : OPERATION_CREATE};
    ResourcePatternVec of_policy = patterns_of(&search, &policy->match);
    bool has_pods = false;
    for (size_t i = 0; i < policy->binding_count; i++)
        has_pods |=
            add_common(&search, (BoundPolicy){policy, &policy->bindings[i]}, &of_policy, out);
    if (!has_pods || !kube_accesses_add_pod_defaults(arena, VERBS_TO_READ, out))
        return;
    // A workload's template is judged as a pod, and a pod is reported under its workload.
    for (const WorkloadKind *kind = workload_kinds; kind->kind; kind++)
        add_watch(arena, (ResourcePattern){str_from(kind->group), str_from(kind->resource)}, out);
}

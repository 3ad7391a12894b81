#include "scan/plan.h"

#include "base/printable.h"
#include "data/build.h"
#include "k8s/name_list.h"
#include "policy/admit.h"
#include "policy/workloads.h"
#include "scan/user.h"

#define SCRATCH_LIMIT (256 * MIB)

// The versions in which one stored resource is served, the preferred one first.
typedef VEC(const ScanResource *) ServedVersions;

// A policy under one binding.
typedef struct {
    BoundPolicy bound;
    MatchCriteria policy_rules, binding_rules; // without the selectors and resourceNames
    bool has_target, is_left_out_by_namespace, is_left_out_by_exclusion;
} ScanCandidate;

typedef struct {
    Arena *arena, scratch;
    const ScanPlanInput *input;
    ScanPlan *plan;
    VEC(ScanCandidate) candidates;
} ScanPlanner;

// scan_plan checks at the end whether the arena ran out, so failed pushes are ignored in this file.
static void skip(ScanPlanner *planner, const Policy *policy, Str reason) {
    ScanPlan *plan = planner->plan;
    Str name = scan_policy_name(plan->shared_names, policy);
    for (size_t i = 0; i < plan->skips.len; i++)
        if (str_eq(plan->skips.items[i].policy, name) &&
            str_eq(plan->skips.items[i].reason, reason))
            return;
    (void)VEC_PUSH(planner->arena, &plan->skips, (ScanSkip){name, reason, policy});
}

static bool is_mutating(const Policy *policy) {
    return policy->kind == POLICY_MUTATING;
}

static AdmissionOperation operation_of(const Policy *policy) {
    return is_mutating(policy) ? OPERATION_UPDATE : OPERATION_CREATE;
}

// "deployments.apps", as kubectl takes it.
static Str resource_name(Arena *arena, Str group, Str resource) {
    return str_format(arena, "%.*s%s%.*s", STR_ARG(resource), group.len ? "." : "", STR_ARG(group));
}

// ---- Policies ----

// Planning knows no object names. A rule with resourceNames may match some object, so it is kept.
// An exclusion with resourceNames does not exclude the whole resource, so it is dropped.
static MatchRules without_names(Arena *arena, MatchRules rules, bool excludes) {
    MatchRule *items = ARENA_NEW(arena, MatchRule, rules.len);
    size_t count = 0;
    for (size_t i = 0; items && i < rules.len; i++) {
        if (excludes && value_item_count(rules.items[i].names) > 0)
            continue;
        items[count] = rules.items[i];
        items[count++].names = NO_VALUE;
    }
    return (MatchRules){items, count};
}

static MatchCriteria resource_rules_of(Arena *arena, const MatchCriteria *criteria) {
    MatchCriteria rules = *criteria;
    rules.rules = without_names(arena, criteria->rules, false);
    rules.excluded = without_names(arena, criteria->excluded, true);
    rules.namespace_selector = rules.object_selector = NO_VALUE;
    return rules;
}

static bool names_whole_objects(Value patterns) {
    for (size_t i = 0; i < value_item_count(patterns); i++) {
        Str resource, subresource;
        if (!str_cut(value_str(patterns.items[i]), '/', &resource, &subresource) ||
            str_is(subresource, "*"))
            return true;
    }
    return false;
}

// Returns "" if the rules can match a stored object.
static Str why_rules_match_nothing(const MatchCriteria *criteria, const Policy *policy) {
    bool has_operation = false;
    for (size_t i = 0; i < criteria->rules.len; i++) {
        const MatchRule *rule = &criteria->rules.items[i];
        if (!(rule->operations & (1u << operation_of(policy))))
            continue;
        if (names_whole_objects(rule->resources))
            return STR("");
        has_operation = true;
    }
    return criteria->any_resource ? STR("")
           : has_operation        ? STR("it matches only subresources, which are not stored")
           : is_mutating(policy)  ? STR("it matches no UPDATE, so it changes no existing object")
                                  : STR("it matches no CREATE");
}

// NULL if the policy is of a sort that a scan runs.
static const char *why_never_run(const Policy *policy) {
    if (policy->binding_count == 0)
        return "it has no binding";
    if (policy->kind >= POLICY_ADMISSION_KIND_COUNT)
        return "it neither validates nor mutates";
    if (policy->is_preparatory)
        return "it pins only the images that a request brings";
    if (policy->skips_background)
        return "it has background scanning turned off";
    if (is_mutating(policy) && policy->skips_admission)
        return "it does not mutate at admission";
    return NULL;
}

Str scan_why_not_checked(Arena *arena, const Policy *policy) {
    const char *never = why_never_run(policy);
    if (never)
        return str_from(never);
    Str reason = why_rules_match_nothing(&policy->match, policy);
    for (size_t i = 0; reason.len == 0 && i < policy->binding_count; i++) {
        Str own = why_rules_match_nothing(&policy->bindings[i].match, policy);
        if (own.len == 0)
            break;
        reason = i + 1 == policy->binding_count ? own : reason;
    }
    const char *dependency = reason.len ? NULL : scan_user_dependency(arena, policy);
    return dependency ? str_format(arena, "it needs a requesting user (%s)", dependency) : reason;
}

static Value find_shared_names(Arena *arena, const PolicySet *set) {
    MapBuilder keys = {.arena = arena}, shared = {.arena = arena};
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        Value name = value_string(policy->name), earlier = map_find(&keys, name);
        if (value_exists(earlier) && !str_eq(value_str(earlier), policy->key))
            map_put(&shared, name, value_bool(true));
        map_put(&keys, name, value_string(policy->key));
    }
    return map_finish(&shared);
}

static void find_candidates(ScanPlanner *planner) {
    Arena *arena = planner->arena;
    for (size_t i = 0; i < policy_set_count(planner->input->set); i++) {
        const Policy *policy = policy_set_at(planner->input->set, i);
        if (policy->is_preparatory)
            continue;
        Str reason = scan_why_not_checked(arena, policy);
        if (reason.len)
            skip(planner, policy, reason);
        for (size_t j = 0; reason.len == 0 && j < policy->binding_count; j++)
            (void)VEC_PUSH(arena, &planner->candidates,
                           (ScanCandidate){{policy, &policy->bindings[j]},
                                           resource_rules_of(arena, &policy->match),
                                           resource_rules_of(arena, &policy->bindings[j].match)});
    }
}

// ---- One resource ----

// Whether the candidate matches requests in this version, and needs no conversion that only the API
// server can do.
static bool applies_to(ScanPlanner *planner, const ScanCandidate *candidate,
                       const ScanResource *served) {
    const Policy *policy = candidate->bound.policy;
    const KindInfo *info = served->info;
    if (!(is_mutating(policy) ? served->can_patch : served->can_create))
        return false;
    Gvr resource = {info->gvk.group, info->gvk.version, info->resource};
    AdmissionRequest request = {.operation = operation_of(policy),
                                .kind = info->gvk,
                                .resource = resource,
                                .request_kind = info->gvk,
                                .request_resource = resource,
                                .namespace_name = info->namespaced ? STR("any") : STR("")};
    arena_reset(&planner->scratch);
    Matcher matcher = {&planner->scratch, planner->input->view, &request};
    Match match = match_request(&matcher, &candidate->policy_rules);
    if (match.outcome != MATCH_YES ||
        match_request(&matcher, &candidate->binding_rules).outcome != MATCH_YES)
        return false;
    bool can_convert = gvk_eq(match.kind, info->gvk);
    if (!can_convert)
        match_converts_by_api_version(&matcher, &can_convert);
    return can_convert;
}

static const ScanResource *first_applicable(ScanPlanner *planner, const ScanCandidate *candidate,
                                            const ServedVersions *versions) {
    for (size_t i = 0; i < versions->len; i++)
        if (applies_to(planner, candidate, versions->items[i]))
            return versions->items[i];
    return NULL;
}

// Picks the version that most mutations match, since they must all run on the same version.
// Validations break a tie. Returns NULL if no policy matches any version.
static const ScanResource *choose_version(ScanPlanner *planner, const ServedVersions *versions) {
    const ScanResource *best = NULL;
    size_t best_score = 0;
    for (size_t i = 0; i < versions->len; i++) {
        size_t score = 0;
        for (size_t j = 0; j < planner->candidates.len; j++) {
            const ScanCandidate *candidate = &planner->candidates.items[j];
            if (applies_to(planner, candidate, versions->items[i]))
                score += is_mutating(candidate->bound.policy) ? planner->candidates.len : 1;
        }
        if (score > best_score) {
            best = versions->items[i];
            best_score = score;
        }
    }
    return best;
}

static void add_terms(Arena *arena, Value selector, StrVec *out) {
    for (size_t i = 0, count = selector_term_count(selector); i < count; i++) {
        SelectorTerm term = selector_term(selector, i);
        Buf text = buf_in(arena);
        selector_write_term(&text, term);
        if (term.op != SELECTOR_UNKNOWN)
            str_vec_add_unique(arena, out, buf_str(&text));
    }
}

static StrVec required_terms(const ScanPlanner *planner, BoundPolicy bound) {
    const MatchCriteria *selectors = policy_set_selectors(planner->input->set);
    StrVec terms = {0};
    add_terms(planner->arena, bound.policy->match.object_selector, &terms);
    add_terms(planner->arena, bound.binding->match.object_selector, &terms);
    add_terms(planner->arena, selectors ? selectors->object_selector : NO_VALUE, &terms);
    return terms;
}

// The label selector for the list request. It may filter out only objects that no policy matches.
static Str common_selector(const ScanPlanner *planner, const BoundPolicyVec *members) {
    StrVec common = required_terms(planner, members->items[0]);
    for (size_t i = 1; i < members->len && common.len > 0; i++) {
        StrVec own = required_terms(planner, members->items[i]);
        size_t kept = 0;
        for (size_t j = 0; j < common.len; j++)
            if (str_vec_has(&own, common.items[j]))
                common.items[kept++] = common.items[j];
        common.len = kept;
    }
    return str_join(planner->arena, &common, ",");
}

static bool add_validator(Arena *arena, ScanTarget *target, BoundPolicy bound,
                          const KindInfo *version) {
    size_t count = target->validators.len;
    if ((count == 0 || target->validators.items[count - 1].version != version) &&
        !VEC_PUSH(arena, &target->validators, (ScanBatch){version}))
        return false;
    return VEC_PUSH(arena, &target->validators.items[target->validators.len - 1].members, bound);
}

static bool build_set(const ScanPlanner *planner, ScanBatch *batch) {
    return batch->members.len == 0 ||
           policy_set_subset(planner->arena, planner->input->set, &batch->members, &batch->set);
}

static void skip_other_version(ScanPlanner *planner, const Policy *policy,
                               const ScanTarget *target) {
    skip(planner, policy,
         str_format(planner->arena,
                    "it does not match %.*s as %.*s, in which the other mutations run: audit it by "
                    "itself",
                    STR_ARG(target->name), STR_ARG(target->version->gvk.version)));
}

// ---- The templates of workloads ----

// A scan has no way to answer for the authorizer, and the pod's user is the workload's controller.
static bool can_mutate_new_pod(const Policy *policy) {
    unsigned unanswered = 1u << INPUT_AUTHORIZER | 1u << INPUT_REQUEST_RESOURCE;
    return policy_acts_at_admission(policy) && !(policy->reads & unanswered);
}

static void find_pod_mutators(ScanPlanner *planner, BoundPolicyVec *out) {
    const ScanPlanInput *input = planner->input;
    const PolicySet *set = input->pod_mutators ? input->pod_mutators : input->set;
    PolicyCursor cursor = policy_set_find(set, POLICY_MUTATING, STR("pods"));
    for (const Policy *policy; (policy = policy_cursor_next(&cursor));)
        for (size_t i = 0; can_mutate_new_pod(policy) && i < policy->binding_count; i++)
            (void)VEC_PUSH(planner->arena, out, (BoundPolicy){policy, &policy->bindings[i]});
}

// A policy whose copy runs on the workload has judged the template by that.
static void find_pod_validators(ScanPlanner *planner, const BoundPolicyVec *on_workload,
                                BoundPolicyVec *out) {
    MapBuilder copied = {.arena = planner->arena};
    for (size_t i = 0; i < on_workload->len; i++)
        if (on_workload->items[i].policy->is_copy)
            map_put(&copied, value_string(on_workload->items[i].policy->key), value_null());
    for (size_t i = 0; i < planner->candidates.len; i++) {
        BoundPolicy bound = planner->candidates.items[i].bound;
        if (!is_mutating(bound.policy) && bound_matches_creation(bound, "", "pods") &&
            !value_exists(map_find(&copied, value_string(bound.policy->key))))
            (void)VEC_PUSH(planner->arena, out, bound);
    }
}

static void plan_history(ScanPlanner *planner, const WorkloadKind *kind,
                         const BoundPolicyVec *on_workload, ScanTarget *target) {
    const WorkloadKind *owner = workload_owner_kind(kind);
    target->has_history = owner != NULL;
    for (size_t i = 0; owner && i < on_workload->len; i++) {
        BoundPolicy bound = on_workload->items[i];
        if (!is_mutating(bound.policy) && !bound.policy->is_copy &&
            !bound_matches_creation(bound, "", "pods") &&
            !bound_matches_creation(bound, owner->group, owner->resource))
            (void)VEC_PUSH(planner->arena, &target->history_validators.members, bound);
    }
}

// `on_workload` has the policies that match the workload itself.
static bool plan_templates(ScanPlanner *planner, const BoundPolicyVec *on_workload,
                           ScanTarget *target) {
    const WorkloadKind *kind = workload_kind_of(target->version->gvk);
    if (!kind || !planner->input->judges_templates)
        return true;
    target->is_only_for_templates = on_workload->len == 0;
    find_pod_validators(planner, on_workload, &target->pod_validators.members);
    if (target->pod_validators.members.len > 0)
        find_pod_mutators(planner, &target->pod_mutators.members);
    plan_history(planner, kind, on_workload, target);
    return build_set(planner, &target->pod_validators) &&
           build_set(planner, &target->pod_mutators) &&
           build_set(planner, &target->history_validators);
}

// Pods are in the core group, which comes first. Any kind of another group may be a controller.
static size_t controller_rank(const ScanTarget *target) {
    Gvk gvk = target->version->gvk;
    return workload_can_have_controller(gvk) && workload_kind_of(gvk) ? 1 : gvk.group.len ? 2 : 0;
}

static bool put_controllers_last(Arena *arena, ScanPlan *plan) {
    ScanTarget *ordered = ARENA_RAW(arena, ScanTarget, plan->targets.len);
    size_t count = 0;
    for (size_t rank = 0; ordered && rank <= 2; rank++)
        for (size_t i = 0; i < plan->targets.len; i++)
            if (controller_rank(&plan->targets.items[i]) == rank)
                ordered[count++] = plan->targets.items[i];
    if (count > 0)
        memcpy(plan->targets.items, ordered, count * sizeof *ordered);
    return ordered != NULL;
}

// ---- One target ----

static bool plan_target(ScanPlanner *planner, const ServedVersions *versions) {
    Arena *arena = planner->arena;
    const ScanResource *listed = choose_version(planner, versions);
    if (!listed && planner->input->judges_templates &&
        workload_kind_of(versions->items[0]->info->gvk))
        listed = versions->items[0];
    if (!listed)
        return true;
    const KindInfo *info = listed->info;
    ScanTarget target = {.version = info,
                         .name = resource_name(arena, info->gvk.group, info->resource),
                         .is_excluded = listed->is_excluded,
                         .applies_engine_exclusions = planner->input->applies_engine_exclusions,
                         .shared_names = planner->plan->shared_names,
                         .mutators.version = info};
    bool is_left_out = planner->input->namespaced_only && !info->namespaced;
    BoundPolicyVec members = {0};
    for (size_t i = 0; i < planner->candidates.len; i++) {
        ScanCandidate *candidate = &planner->candidates.items[i];
        BoundPolicy bound = candidate->bound;
        const ScanResource *version = applies_to(planner, candidate, listed)
                                          ? listed
                                          : first_applicable(planner, candidate, versions);
        candidate->is_left_out_by_namespace |= version && is_left_out;
        if (!version || is_left_out)
            continue;
        if (target.is_excluded)
            str_vec_add_unique(arena, &planner->plan->excluded_groups, info->gvk.group);
        if (target.is_excluded && !planner->input->evaluates_excluded) {
            candidate->is_left_out_by_exclusion = true;
            continue;
        }
        candidate->has_target = true;
        if (is_mutating(bound.policy) && version != listed) {
            skip_other_version(planner, bound.policy, &target);
            continue;
        }
        if (!VEC_PUSH(arena, &members, bound) ||
            !(is_mutating(bound.policy) ? VEC_PUSH(arena, &target.mutators.members, bound)
                                        : add_validator(arena, &target, bound, version->info)))
            return false;
        str_vec_add_unique(arena, &planner->plan->checked,
                           scan_policy_name(target.shared_names, bound.policy));
    }
    if (!plan_templates(planner, &members, &target))
        return false;
    if (members.len == 0 && !target.pod_validators.set)
        return true;
    // The selectors of pod policies are about the labels in a template.
    if (!target.pod_validators.set)
        target.label_selector = common_selector(planner, &members);
    for (size_t i = 0; i < target.validators.len; i++)
        if (!build_set(planner, &target.validators.items[i]))
            return false;
    return build_set(planner, &target.mutators) && VEC_PUSH(arena, &planner->plan->targets, target);
}

// ---- All resources ----

// A name that all versions of a stored resource share, including Events in their two API groups.
static Str storage_name(Arena *arena, const KindInfo *info) {
    KindInfoVec builtin = {0};
    bool is_builtin =
        kinds_builtin_versions(arena, info->gvk.group, info->resource, &builtin) && builtin.len > 0;
    return resource_name(arena, is_builtin ? builtin.items[0].gvk.group : info->gvk.group,
                         info->resource);
}

static bool plan_targets(ScanPlanner *planner) {
    Arena *arena = planner->arena;
    const ScanPlanInput *input = planner->input;
    MapBuilder index = {.arena = arena};
    ServedVersions *resources = ARENA_NEW(arena, ServedVersions, input->resources.len);
    if (!resources)
        return false;
    for (size_t i = 0; i < input->resources.len; i++) {
        const ScanResource *served = &input->resources.items[i];
        if (admit_is_exempt(served->info->gvk.group, served->info->resource))
            continue;
        Value key = value_string(storage_name(arena, served->info));
        Value place = map_find(&index, key);
        if (!value_exists(place)) {
            place = value_int((int64_t)index.len);
            map_put(&index, key, place);
        }
        if (!VEC_PUSH(arena, &resources[place.integer], served))
            return false;
    }
    for (size_t i = 0; i < index.len; i++)
        if (!plan_target(planner, &resources[i]))
            return false;
    return true;
}

static bool covers_group(const MatchCriteria *criteria, Str group) {
    for (size_t i = 0; i < criteria->rules.len; i++)
        if (name_list_matches(criteria->rules.items[i].groups, group))
            return true;
    return criteria->any_resource;
}

static void find_unavailable(ScanPlanner *planner) {
    const StrVec *unavailable = &planner->input->unavailable;
    for (size_t i = 0; i < unavailable->len; i++) {
        Str group = gvk_make(unavailable->items[i], STR("")).group;
        bool is_wanted = false;
        for (size_t j = 0; j < planner->candidates.len; j++)
            is_wanted |= covers_group(&planner->candidates.items[j].policy_rules, group) &&
                         covers_group(&planner->candidates.items[j].binding_rules, group);
        if (is_wanted)
            (void)VEC_PUSH(planner->arena, &planner->plan->unavailable, unavailable->items[i]);
    }
}

// The candidates of one policy are adjacent.
static void skip_policies_without_target(ScanPlanner *planner) {
    for (size_t i = 0; i < planner->candidates.len;) {
        const Policy *policy = planner->candidates.items[i].bound.policy;
        bool has_target = false, is_left_out = false, is_excluded = false;
        for (; i < planner->candidates.len && planner->candidates.items[i].bound.policy == policy;
             i++) {
            has_target |= planner->candidates.items[i].has_target;
            is_left_out |= planner->candidates.items[i].is_left_out_by_namespace;
            is_excluded |= planner->candidates.items[i].is_left_out_by_exclusion;
        }
        if (!has_target && !policy->is_copy)
            skip(planner, policy,
                 is_excluded   ? STR("it matches only resources that an installation excludes")
                 : is_left_out ? STR("it matches only cluster-scoped kinds, which -n leaves out")
                               : STR("it matches no kind of object that this cluster stores"));
    }
}

bool scan_plan(Arena *arena, const ScanPlanInput *input, ScanPlan *out, Diag *diag) {
    *out = (ScanPlan){.shared_names = find_shared_names(arena, input->set)};
    ScanPlanner planner = {
        .arena = arena, .scratch = arena_make(SCRATCH_LIMIT), .input = input, .plan = out};
    find_candidates(&planner);
    bool has_memory =
        plan_targets(&planner) && (!input->judges_templates || put_controllers_last(arena, out));
    arena_free(&planner.scratch);
    find_unavailable(&planner);
    skip_policies_without_target(&planner);
    return (has_memory && !arena->exhausted) || diag_no_memory(diag);
}

#include "scan/plan.h"

#include "data/build.h"
#include "k8s/name_list.h"
#include "policy/admit.h"
#include "scan/user.h"
#include "source/exclusions.h"

#define SCRATCH_LIMIT (256 * MIB)

// The ways in which one stored resource is served, best first.
typedef VEC(const KubeResource *) ServedVersions;

// A policy under one binding.
typedef struct {
    BoundPolicy bound;
    MatchCriteria policy_rules, binding_rules; // less all that depends on the object
    bool is_placed, is_left_out_by_namespace;
} ScanCandidate;

typedef struct {
    Arena *arena, scratch;
    AuditCluster *cluster;
    const ScanPlanInput *choice;
    ScanPlan *scope;
    VEC(ScanCandidate) candidates;
} ScanPlanner;

// A full arena is noticed at the end, here and below.
static void skip(ScanPlanner *planner, const Policy *policy, Str reason) {
    ScanPlan *scope = planner->scope;
    for (size_t i = 0; i < scope->skips.len; i++)
        if (str_eq(scope->skips.items[i].policy, policy->name) &&
            str_eq(scope->skips.items[i].reason, reason))
            return;
    (void)VEC_PUSH(planner->arena, &scope->skips, (ScanSkip){policy->name, reason});
}

static AdmissionOperation operation_of(const Policy *policy) {
    return policy->mutating ? OPERATION_UPDATE : OPERATION_CREATE;
}

// ---- Policies ----

// A rule for some names may take in an object, but does not exclude a whole resource.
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

static MatchCriteria rules_alone(Arena *arena, const MatchCriteria *criteria) {
    return (MatchCriteria){without_names(arena, criteria->rules, false),
                           without_names(arena, criteria->excluded, true), criteria->any_resource,
                           criteria->exact};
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

// Empty if the rules can take in a stored object.
static Str fault_of_rules(const MatchCriteria *criteria, const Policy *policy) {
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
           : policy->mutating     ? STR("it matches no UPDATE, so it changes no existing object")
                                  : STR("it matches no CREATE");
}

static Str why_not_checked(Arena *arena, const Policy *policy) {
    if (policy->binding_count == 0)
        return STR("it has no binding");
    Str fault = fault_of_rules(&policy->match, policy);
    for (size_t i = 0; fault.len == 0 && i < policy->binding_count; i++) {
        Str own = fault_of_rules(&policy->bindings[i].match, policy);
        if (own.len == 0)
            break;
        fault = i + 1 == policy->binding_count ? own : fault;
    }
    const char *need = fault.len ? NULL : scan_user_dependency(arena, policy);
    return need ? str_format(arena, "it needs a requesting user (%s)", need) : fault;
}

static void find_candidates(ScanPlanner *planner) {
    Arena *arena = planner->arena;
    for (size_t i = 0; i < policy_set_count(planner->choice->set); i++) {
        const Policy *policy = policy_set_at(planner->choice->set, i);
        Str reason = why_not_checked(arena, policy);
        if (reason.len)
            skip(planner, policy, reason);
        for (size_t j = 0; reason.len == 0 && j < policy->binding_count; j++)
            (void)VEC_PUSH(arena, &planner->candidates,
                           (ScanCandidate){{policy, &policy->bindings[j]},
                                           rules_alone(arena, &policy->match),
                                           rules_alone(arena, &policy->bindings[j].match)});
    }
}

// ---- One resource ----

// Whether the candidate can take in a request made in this version, and usher can run it on that.
static bool fits(ScanPlanner *planner, const ScanCandidate *candidate, const KubeResource *served) {
    const Policy *policy = candidate->bound.policy;
    const KindInfo *info = &served->info;
    if (!kube_resource_has_verb(served, policy->mutating ? "patch" : "create"))
        return false;
    Gvr resource = {info->gvk.group, info->gvk.version, info->resource};
    AdmissionRequest request = {.operation = operation_of(policy),
                                .kind = info->gvk,
                                .resource = resource,
                                .request_kind = info->gvk,
                                .request_resource = resource,
                                .namespace_name = info->namespaced ? STR("any") : STR("")};
    arena_reset(&planner->scratch);
    Matcher matcher = {&planner->scratch, &planner->cluster->view, &request};
    Match match = match_request(&matcher, &candidate->policy_rules);
    if (match.outcome != MATCH_YES ||
        match_request(&matcher, &candidate->binding_rules).outcome != MATCH_YES)
        return false;
    bool can_relabel = gvk_eq(match.kind, info->gvk);
    if (!can_relabel)
        match_converts_by_api_version(&matcher, &can_relabel);
    return can_relabel;
}

static const KubeResource *first_fit(ScanPlanner *planner, const ScanCandidate *candidate,
                                     const ServedVersions *versions) {
    for (size_t i = 0; i < versions->len; i++)
        if (fits(planner, candidate, versions->items[i]))
            return versions->items[i];
    return NULL;
}

// Mutations count for most, since they must all run on one version. NULL if nothing fits any.
static const KubeResource *choose_version(ScanPlanner *planner, const ServedVersions *versions) {
    const KubeResource *best = NULL;
    size_t best_score = 0;
    for (size_t i = 0; i < versions->len; i++) {
        size_t score = 0;
        for (size_t j = 0; j < planner->candidates.len; j++) {
            const ScanCandidate *candidate = &planner->candidates.items[j];
            if (fits(planner, candidate, versions->items[i]))
                score += candidate->bound.policy->mutating ? planner->candidates.len : 1;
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
        if (term.op != SELECTOR_UNKNOWN && !str_vec_has(out, buf_str(&text)))
            (void)VEC_PUSH(arena, out, buf_str(&text));
    }
}

static StrVec required_terms(const ScanPlanner *planner, BoundPolicy bound) {
    const MatchCriteria *narrowing = policy_set_selectors(planner->choice->set);
    StrVec terms = {0};
    add_terms(planner->arena, bound.policy->match.object_selector, &terms);
    add_terms(planner->arena, bound.binding->match.object_selector, &terms);
    add_terms(planner->arena, narrowing ? narrowing->object_selector : NO_VALUE, &terms);
    return terms;
}

// The server may leave out only what no policy would take in.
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
    Buf text = buf_in(planner->arena);
    for (size_t i = 0; i < common.len; i++)
        buf_printf(&text, "%s%.*s", i ? "," : "", STR_ARG(common.items[i]));
    return buf_str(&text);
}

static bool add_validator(ScanPlanner *planner, ScanTarget *target, BoundPolicy bound,
                          const KindInfo *version) {
    ScanValidator validator = {bound.policy->name, bound.binding->name, .version = version};
    return policy_set_subset(planner->arena, planner->choice->set, &(BoundPolicyVec){&bound, 1},
                             &validator.set) &&
           VEC_PUSH(planner->arena, &target->validators, validator);
}

static void skip_other_version(ScanPlanner *planner, const Policy *policy,
                               const ScanTarget *target) {
    skip(planner, policy,
         str_format(planner->arena,
                    "it does not match %.*s as %.*s, in which the other mutations run: audit it by "
                    "itself",
                    STR_ARG(target->name), STR_ARG(target->version->gvk.version)));
}

static bool plan_target(ScanPlanner *planner, const ServedVersions *versions) {
    Arena *arena = planner->arena;
    const KubeResource *listed = choose_version(planner, versions);
    if (!listed)
        return true;
    const KindInfo *info = &listed->info;
    ScanTarget target = {info, audit_resource_name(arena, info->gvk.group, info->resource)};
    bool is_left_out = planner->choice->namespace_name.len > 0 && !info->namespaced;
    BoundPolicyVec members = {0}, mutators = {0};
    for (size_t i = 0; i < planner->candidates.len; i++) {
        ScanCandidate *candidate = &planner->candidates.items[i];
        BoundPolicy bound = candidate->bound;
        const KubeResource *version =
            fits(planner, candidate, listed) ? listed : first_fit(planner, candidate, versions);
        candidate->is_left_out_by_namespace |= version && is_left_out;
        if (!version || is_left_out)
            continue;
        candidate->is_placed = true;
        if (bound.policy->mutating && version != listed) {
            skip_other_version(planner, bound.policy, &target);
            continue;
        }
        if (!VEC_PUSH(arena, &members, bound) ||
            !(bound.policy->mutating ? VEC_PUSH(arena, &mutators, bound)
                                     : add_validator(planner, &target, bound, &version->info)))
            return false;
        if (!str_vec_has(&planner->scope->checked, bound.policy->name))
            (void)VEC_PUSH(arena, &planner->scope->checked, bound.policy->name);
    }
    if (members.len == 0)
        return true;
    target.label_selector = common_selector(planner, &members);
    return (mutators.len == 0 ||
            policy_set_subset(arena, planner->choice->set, &mutators, &target.mutators)) &&
           VEC_PUSH(arena, &planner->scope->targets, target);
}

// ---- All resources ----

static bool is_auditable(const ScanPlanner *planner, const KubeResource *served) {
    const UsherConfig *installation = planner->choice->installation;
    Str group = served->info.gvk.group;
    return kube_resource_has_verb(served, "list") &&
           !admit_is_exempt(group, served->info.resource) &&
           !(installation && exclusions_has_group(installation, group));
}

// The same for Events in their two groups, which are one resource.
static Str storage_of(Arena *arena, const KindInfo *info) {
    KindInfoVec builtin = {0};
    bool is_builtin =
        kinds_builtin_versions(arena, info->gvk.group, info->resource, &builtin) && builtin.len > 0;
    return audit_resource_name(arena, is_builtin ? builtin.items[0].gvk.group : info->gvk.group,
                               info->resource);
}

static bool plan_targets(ScanPlanner *planner) {
    Arena *arena = planner->arena;
    const KubeDiscovery *discovery = &planner->cluster->discovery;
    MapBuilder places = {.arena = arena};
    ServedVersions *resources = ARENA_NEW(arena, ServedVersions, discovery->resources.len);
    if (!resources)
        return false;
    for (size_t i = 0; i < discovery->resources.len; i++) {
        const KubeResource *served = &discovery->resources.items[i];
        if (!is_auditable(planner, served))
            continue;
        Value key = value_string(storage_of(arena, &served->info));
        Value place = map_find(&places, key);
        if (!value_exists(place)) {
            place = value_int((int64_t)places.len);
            map_put(&places, key, place);
        }
        if (!VEC_PUSH(arena, &resources[place.integer], served))
            return false;
    }
    for (size_t i = 0; i < places.len; i++)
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
    const StrVec *silent = &planner->cluster->discovery.unavailable;
    for (size_t i = 0; i < silent->len; i++) {
        Str group = gvk_make(silent->items[i], STR("")).group;
        bool is_wanted = false;
        for (size_t j = 0; j < planner->candidates.len; j++)
            is_wanted |= covers_group(&planner->candidates.items[j].policy_rules, group) &&
                         covers_group(&planner->candidates.items[j].binding_rules, group);
        if (is_wanted)
            (void)VEC_PUSH(planner->arena, &planner->scope->unavailable, silent->items[i]);
    }
}

// The candidates of one policy stand together.
static void skip_unplaced(ScanPlanner *planner) {
    for (size_t i = 0; i < planner->candidates.len;) {
        const Policy *policy = planner->candidates.items[i].bound.policy;
        bool is_placed = false, is_left_out = false;
        for (; i < planner->candidates.len && planner->candidates.items[i].bound.policy == policy;
             i++) {
            is_placed |= planner->candidates.items[i].is_placed;
            is_left_out |= planner->candidates.items[i].is_left_out_by_namespace;
        }
        if (!is_placed)
            skip(planner, policy,
                 is_left_out ? STR("it matches only cluster-scoped kinds, which -n leaves out")
                             : STR("it matches no kind of object that this cluster stores"));
    }
}

bool scan_plan(Arena *arena, AuditCluster *cluster, const ScanPlanInput *choice, ScanPlan *out,
               Diag *diag) {
    *out = (ScanPlan){0};
    ScanPlanner planner = {arena, arena_make(SCRATCH_LIMIT), cluster, choice, out};
    find_candidates(&planner);
    bool has_room = plan_targets(&planner);
    arena_free(&planner.scratch);
    find_unavailable(&planner);
    skip_unplaced(&planner);
    str_sort(out->checked.items, out->checked.len);
    return (has_room && !arena->exhausted) || diag_no_memory(diag);
}

#include "controller/registration/refusal.h"

#include "controller/registration/group_name.h"
#include "data/build.h"

static bool same_list(Value a, Value b) {
    return value_exists(a) ? value_exists(b) && value_equal(a, b) : !value_exists(b);
}

// The dry runs have no matchConditions, so those make no difference here.
static bool need_same_webhook(const WebhookRequirement *a, const WebhookRequirement *b) {
    return a->fails_closed == b->fails_closed && a->warn_only == b->warn_only &&
           a->reinvoked == b->reinvoked && a->is_exact == b->is_exact &&
           str_eq(a->versions, b->versions) && same_list(a->rules, b->rules) &&
           same_list(a->namespace_terms, b->namespace_terms) &&
           same_list(a->object_terms, b->object_terms);
}

static WebhookRequirement with_groups_listed(const RefusalSearch *search, Arena *arena,
                                             WebhookRequirement requirement) {
    if (value_exists(requirement.rules))
        requirement.rules = plan_list_api_groups(arena, search->input->config, search->api_groups,
                                                 requirement.rules, PLAN_LIST_EVERY_WILDCARD);
    return requirement;
}

// A binding counts as it is in force, so one that is held back does not fail closed yet.
static WebhookRequirementVec registered_by_id(Arena *arena, const PlanInput *input,
                                              const WebhookGroupVec *groups, Value *by_id) {
    WebhookRequirementVec all = {0};
    MapBuilder ids = {.arena = arena};
    for (size_t i = 0; i < groups->len; i++) {
        for (size_t j = 0; j < groups->items[i].members.len; j++) {
            WebhookRequirement member = groups->items[i].members.items[j];
            member.fails_closed &=
                input->config->warn_only || group_name_fails_closed(groups->items[i].name);
            if (VEC_PUSH(arena, &all, member))
                map_put(&ids, value_string(member.id), value_int((int64_t)all.len - 1));
        }
    }
    *by_id = map_finish(&ids);
    return all;
}

RefusalSearch refusal_search_start(Arena *arena, const PlanInput *input,
                                   const RegistrationState *registered, Value api_groups) {
    // Another writer may have removed the state and left the webhooks.
    bool lacks_state = registered->groups.len == 0 && input->registered_groups.len > 0;
    RefusalSearch search = {.arena = arena,
                            .input = input,
                            .api_groups = api_groups,
                            .knows_baseline = !registered->is_truncated &&
                                              !registered->omits_tenants && !lacks_state};
    Value by_id;
    WebhookRequirementVec old = registered_by_id(arena, input, &registered->groups, &by_id);
    for (size_t i = 0; i < input->requirements.len; i++) {
        RefusalChange change = {input->requirements.items[i]};
        Value index = value_get(by_id, change.wanted.id);
        if (value_exists(index) && (size_t)index.integer < old.len) {
            change.accepted = old.items[index.integer];
            // The replicas run the new version of the policy, whichever webhook calls it.
            change.accepted.revision = change.wanted.revision;
            change.accepted.policy_source = change.wanted.policy_source;
            change.accepted.binding_source = change.wanted.binding_source;
            change.accepted.match_conditions = NO_VALUE;
        }
        if (need_same_webhook(&change.wanted, &change.accepted))
            (void)VEC_PUSH(arena, &search.unchanged, change.wanted);
        else
            (void)VEC_PUSH(arena, &search.changes, change);
    }
    return search;
}

// What the change counts as in the next dry run.
static WebhookRequirement tried_form(const RefusalSearch *search, Arena *arena, size_t at) {
    const RefusalChange *change = &search->changes.items[at];
    if (search->stage < REFUSAL_RANGE || search->stage >= REFUSAL_DONE)
        return change->accepted;
    RefusalRange range = search->untried.items[search->untried.len - 1];
    if (at < range.first || at >= range.end)
        return search->stage == REFUSAL_ONE_ALONE ? (WebhookRequirement){0} : change->accepted;
    return search->stage == REFUSAL_ONE_LISTED ? with_groups_listed(search, arena, change->wanted)
                                               : change->wanted;
}

WebhookRequirementVec refusal_search_requirements(const RefusalSearch *search, Arena *arena) {
    WebhookRequirementVec all = {0};
    for (size_t i = 0; i < search->unchanged.len + search->changes.len; i++) {
        WebhookRequirement requirement = i < search->unchanged.len
                                             ? search->unchanged.items[i]
                                             : tried_form(search, arena, i - search->unchanged.len);
        // The API server may refuse a matchCondition too, which the write itself deals with.
        if (search->stage != REFUSAL_DONE)
            requirement.match_conditions = NO_VALUE;
        if (value_item_count(requirement.rules) > 0)
            (void)VEC_PUSH(arena, &all, requirement);
    }
    requirements_sort(&all);
    return all;
}

// Returns whether that has changed anything.
static bool list_groups_in(RefusalSearch *search, WebhookRequirement *requirement) {
    WebhookRequirement listed = with_groups_listed(search, search->arena, *requirement);
    bool differs = !same_list(listed.rules, requirement->rules);
    *requirement = listed;
    return differs;
}

// The cluster may have begun to refuse a rule that it took earlier.
static bool list_groups_in_baseline(RefusalSearch *search) {
    bool differs = false;
    for (size_t i = 0; i < search->unchanged.len; i++)
        differs |= list_groups_in(search, &search->unchanged.items[i]);
    for (size_t i = 0; i < search->changes.len; i++)
        differs |= list_groups_in(search, &search->changes.items[i].accepted);
    return differs;
}

static void try_next(RefusalSearch *search) {
    search->stage = search->untried.len > 0 ? REFUSAL_RANGE : REFUSAL_DONE;
}

static void take_baseline(RefusalSearch *search, Str error) {
    if (error.len > 0) {
        search->stage = search->stage == REFUSAL_BASELINE && list_groups_in_baseline(search)
                            ? REFUSAL_BASELINE_LISTED
                            : REFUSAL_STUCK;
        return;
    }
    if (search->changes.len > 0)
        (void)VEC_PUSH(search->arena, &search->untried, (RefusalRange){0, search->changes.len});
    try_next(search);
}

static void take_range(RefusalSearch *search, Str error) {
    RefusalRange range = search->untried.items[search->untried.len - 1];
    RefusalChange *first = &search->changes.items[range.first];
    bool is_single = range.end - range.first == 1;
    WebhookRequirement listed = first->wanted;
    if (error.len > 0 && is_single && search->stage == REFUSAL_RANGE &&
        list_groups_in(search, &listed)) {
        search->stage = REFUSAL_ONE_LISTED;
        return;
    }
    // Without a baseline, the binding may be registered already. It must not lose its place to a
    // new one because the two do not fit together.
    if (error.len > 0 && is_single && !search->knows_baseline &&
        search->stage != REFUSAL_ONE_ALONE) {
        search->stage = REFUSAL_ONE_ALONE;
        return;
    }
    if (error.len == 0 && search->stage == REFUSAL_ONE_ALONE) {
        search->stage = REFUSAL_STUCK;
        return;
    }
    for (size_t i = range.first; error.len == 0 && i < range.end; i++)
        search->changes.items[i].accepted = tried_form(search, search->arena, i);
    search->untried.len--;
    if (error.len > 0 && is_single) {
        first->error = str_copy(search->arena, error);
    } else if (error.len > 0) {
        size_t middle = range.first + (range.end - range.first) / 2;
        (void)VEC_PUSH(search->arena, &search->untried, (RefusalRange){middle, range.end});
        (void)VEC_PUSH(search->arena, &search->untried, (RefusalRange){range.first, middle});
    }
    try_next(search);
}

static void give_up(RefusalSearch *search) {
    for (size_t i = 0; i < search->untried.len; i++)
        for (size_t j = search->untried.items[i].first; j < search->untried.items[i].end; j++)
            search->changes.items[j].error = STR("too many others were refused to try it alone");
    // Without a baseline, the untried bindings may be registered already.
    search->stage = search->knows_baseline ? REFUSAL_DONE : REFUSAL_STUCK;
}

void refusal_search_take(RefusalSearch *search, Str error) {
    if (search->stage <= REFUSAL_BASELINE_LISTED)
        take_baseline(search, error);
    else
        take_range(search, error);
    if (++search->dry_runs >= REFUSAL_MAX_DRY_RUNS && search->stage < REFUSAL_DONE)
        give_up(search);
}

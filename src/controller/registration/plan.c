#include "controller/registration/plan.h"

#include "controller/registration/requirement.h"
#include "data/value_digest.h"
#include "source/exclusions.h"
#include "source/value_set.h"
#include "source/well_known.h"

#define DIGEST_DIGITS 10

// The longest leaves room for a question to the cluster (KUBE_LIVE_PATIENCE_MS).
#define LONGEST_TIMEOUT 5
#define SHORTEST_TIMEOUT 2
// Mutating entries are called in turn, and the API server gives up on a write after 34 s even if
// all of them are Ignore. So they share this many seconds.
#define MUTATING_SECONDS 24

typedef struct {
    Value key; // what its members have in common
    ListBuilder claims;
} Group;

// ---- Groups ----

static Value options_terms(Arena *arena, Value terms, Str text) {
    Value selector = NO_VALUE;
    bool is_given = text.len > 0 && selector_parse(arena, text, &selector, &(Diag){0});
    return is_given ? claim_add_terms(arena, terms, selector) : terms;
}

static Value name_selector(Arena *arena, const char *op, const Str *names, size_t count) {
    ListBuilder values = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        list_add(&values, value_string(names[i]));
    Value term = MAP_OF(arena, FIELD("key", value_cstr(NAMESPACE_NAME_LABEL)),
                        FIELD("operator", value_cstr(op)), FIELD("values", list_finish(&values)));
    return MAP_OF(arena, FIELD("matchExpressions", LIST_OF(arena, term)));
}

static Value key_of(Arena *arena, const PolicyOptions *options, Value claim, bool fails) {
    const StrVec *excluded = &options->excluded_namespaces;
    Value namespaces = claim_add_terms(
        arena, options_terms(arena, value_field(claim, "namespaces"), options->namespace_selector),
        name_selector(arena, "NotIn", excluded->items, excluded->len));
    Value objects = value_field(claim, "objects");
    if (!value_exists(objects))
        objects = options_terms(arena, NO_VALUE, options->object_selector);
    // A policy that did not ask to be reinvoked must not share an entry that is.
    return MAP_OF(arena, FIELD("fails", value_bool(fails)),
                  FIELD("reinvoked", value_field(claim, "reinvoked")),
                  FIELD("versions", value_field(claim, "versions")),
                  FIELD("namespaces", namespaces), FIELD("objects", objects));
}

typedef VEC(Group) GroupVec;

static GroupVec gather(Arena *arena, const PlanInput *input, bool *holds_back) {
    GroupVec groups = {0};
    MapBuilder places = {.arena = arena};
    for (size_t i = 0; i < value_item_count(input->claims); i++) {
        Value claim = input->claims.items[i];
        bool would_fail = claim_is(claim, "fails") && !input->config->warn_only;
        bool is_held = would_fail && value_exists(input->cleared) &&
                       !value_exists(value_get(input->cleared, claim_member(claim)));
        *holds_back |= is_held;
        Value key = key_of(arena, &input->config->options, claim, would_fail && !is_held);
        Value digest = value_string(value_digest(arena, key, DIGEST_DIGITS));
        Value place = map_find(&places, digest);
        if (!value_exists(place)) {
            place = value_int((int64_t)groups.len);
            if (!VEC_PUSH(arena, &groups, (Group){key, {.arena = arena}}))
                break;
            map_put(&places, digest, place);
        }
        list_add(&groups.items[place.integer].claims, claim);
    }
    return groups;
}

// ---- Entries ----

static Str policy_of(Value claim) {
    Str policy, binding;
    str_cut(claim_member(claim), '/', &policy, &binding);
    return policy;
}

// A claim's conditions are safe only under its own failurePolicy and its own objectSelector.
static Value pushed_conditions(const UsherConfig *config, const Group *group) {
    Value first = group->claims.items[0];
    bool fails = claim_is(group->key, "fails");
    if (fails && config->options.object_selector.len > 0 &&
        value_exists(value_field(group->key, "objects")))
        for (size_t i = 0; i < group->claims.len; i++)
            if (value_exists(value_field(group->claims.items[i], "objects")))
                return NO_VALUE;
    for (size_t i = 0; i < group->claims.len; i++) {
        Value claim = group->claims.items[i];
        if (!str_eq(policy_of(claim), policy_of(first)) || claim_is(claim, "fails") != fails ||
            !value_equal(value_field(claim, "matchConditions"),
                         value_field(first, "matchConditions")))
            return NO_VALUE;
    }
    return value_field(first, "matchConditions");
}

static Value with_conditions(Arena *arena, const UsherConfig *config, Value entry, Value pushed) {
    Value rules = value_field(entry, "rules");
    ValueSet all = {{.arena = arena}};
    for (size_t i = 0; i < value_item_count(rules) && all.by_text.len == 0; i++)
        if (exclusions_overlap_rule(config, rules.items[i]))
            value_set_add(&all, exclusions_match_condition(arena, config));
    value_set_add_all(&all, pushed);
    return value_with(arena, entry, STR("matchConditions"),
                      all.by_text.len > 0 ? value_set_list(&all) : NO_VALUE);
}

static Value client_config(Arena *arena, const PlanInput *input, Str group) {
    Str path = str_concat(arena, str_from(input->mutating ? "/mutate/" : "/validate/"), group);
    if (input->url.len > 0)
        return MAP_OF(arena, FIELD("url", value_string(str_concat(arena, input->url, path))));
    Value service = MAP_OF(arena, FIELD("namespace", value_string(input->config->namespace_name)),
                           FIELD("name", value_string(input->config->name)),
                           FIELD("path", value_string(path)), FIELD("port", value_int(443)));
    return MAP_OF(arena, FIELD("service", service));
}

typedef struct {
    Str name, group;
    Value key, rules;
    bool is_exact;
    int64_t timeout;
} Shape;

static Value entry_of(Arena *arena, const PlanInput *input, const Shape *shape) {
    Value key = shape->key;
    Value reinvocation = value_cstr(claim_is(key, "reinvoked") ? "IfNeeded" : "Never");
    return MAP_OF(
        arena,
        FIELD("name", value_string(str_concat(arena, shape->name, STR(USHER_WEBHOOK_SUFFIX)))),
        FIELD("clientConfig", client_config(arena, input, shape->group)),
        FIELD("rules", shape->rules),
        FIELD("failurePolicy", value_cstr(claim_is(key, "fails") ? "Fail" : "Ignore")),
        FIELD("matchPolicy", value_cstr(shape->is_exact ? "Exact" : "Equivalent")),
        FIELD("namespaceSelector",
              MAP_OF(arena, FIELD("matchExpressions", value_field(key, "namespaces")))),
        FIELD("objectSelector",
              MAP_OF(arena, FIELD("matchExpressions", value_field(key, "objects")))),
        FIELD("sideEffects", value_cstr("None")),
        FIELD("timeoutSeconds", value_int(shape->timeout)),
        FIELD("admissionReviewVersions", LIST_OF(arena, value_cstr("v1"))),
        FIELD("reinvocationPolicy", input->mutating ? reinvocation : NO_VALUE));
}

static Value group_entry(Arena *arena, const PlanInput *input, const Group *group,
                         int64_t timeout) {
    Shape shape = {.key = group->key, .is_exact = true, .timeout = timeout};
    ValueSet rules = {{.arena = arena}};
    ListBuilder members = {.arena = arena};
    for (size_t i = 0; i < group->claims.len; i++) {
        Value claim = group->claims.items[i];
        value_set_add_all(&rules, value_field(claim, "rules"));
        list_add(&members, value_string(claim_member(claim)));
        shape.is_exact &= claim_is(claim, "exact");
    }
    shape.rules = value_set_list(&rules);
    shape.name = str_concat(arena, str_from(claim_is(group->key, "fails") ? "fail-" : "ignore-"),
                            value_digest(arena, group->key, DIGEST_DIGITS));
    Str who = value_digest(arena, list_finish(&members), DIGEST_DIGITS);
    shape.group = str_format(arena, "%.*s-%.*s", STR_ARG(shape.name), STR_ARG(who));
    return with_conditions(arena, input->config, entry_of(arena, input, &shape),
                           pushed_conditions(input->config, group));
}

static Value core_rule(Arena *arena, const char *resource, Value operations) {
    return MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, value_cstr(""))),
                  FIELD("apiVersions", LIST_OF(arena, value_cstr("v1"))),
                  FIELD("resources", LIST_OF(arena, value_cstr(resource))),
                  FIELD("operations", operations), FIELD("scope", value_cstr("Namespaced")));
}

static Value guard_entry(Arena *arena, const PlanInput *input) {
    Value own = name_selector(arena, "In", &input->config->namespace_name, 1);
    Value labelled = MAP_OF(arena, FIELD("key", value_cstr(USHER_POLICY_LABEL)),
                            FIELD("operator", value_cstr("Exists")));
    Value create = value_cstr("CREATE");
    Shape shape = {
        .name = STR(USHER_VALIDATOR_GROUP),
        .group = STR(USHER_VALIDATOR_GROUP),
        .key = MAP_OF(arena, FIELD("namespaces", value_field(own, "matchExpressions")),
                      FIELD("objects", LIST_OF(arena, labelled))),
        .rules = LIST_OF(
            arena, core_rule(arena, "configmaps", LIST_OF(arena, create, value_cstr("UPDATE"))),
            core_rule(arena, "events", LIST_OF(arena, create))),
        .timeout = LONGEST_TIMEOUT,
    };
    return entry_of(arena, input, &shape);
}

static int64_t timeout_for(const PlanInput *input, const GroupVec *groups) {
    size_t calls = 0;
    for (size_t i = 0; input->mutating && i < groups->len; i++)
        calls += claim_is(groups->items[i].key, "reinvoked") ? 2 : 1;
    size_t share = MUTATING_SECONDS / size_max(calls, 1);
    return (int64_t)size_max(size_min(share, LONGEST_TIMEOUT), SHORTEST_TIMEOUT);
}

Plan plan_make(Arena *arena, const PlanInput *input) {
    Plan plan = {0};
    GroupVec groups = gather(arena, input, &plan.holds_back);
    int64_t timeout = timeout_for(input, &groups);
    MapBuilder named = {.arena = arena};
    ListBuilder entries = {.arena = arena};
    if (!input->mutating)
        list_add(&entries, guard_entry(arena, input));
    // Those that would be called again for a later change come last, and so rarely are.
    for (int reinvoked = 0; reinvoked <= 1; reinvoked++) {
        for (size_t i = 0; i < groups.len && !arena->exhausted; i++) {
            const Group *group = &groups.items[i];
            if (claim_is(group->key, "reinvoked") != reinvoked)
                continue;
            Value entry = group_entry(arena, input, group, timeout);
            list_add(&entries, entry);
            map_put(&named, value_string(plan_group_of(entry)), list_finish(&group->claims));
        }
    }
    plan.groups = map_finish(&named);
    plan.entries = list_finish(&entries);
    return plan;
}

// ---- Entries that exist ----

Str plan_group_of(Value entry) {
    Str path = value_text(entry, "clientConfig.service.path");
    if (path.len == 0)
        path = value_text(entry, "clientConfig.url");
    size_t slash = str_find_last_char(path, '/');
    return slash == STR_NPOS ? STR("") : str_skip(path, slash + 1);
}

static bool is_closed(Value entry) {
    return str_has_prefix(plan_group_of(entry), STR("fail-"));
}

bool plan_fails_closed(Value entries) {
    for (size_t i = 0; i < value_item_count(entries); i++)
        if (is_closed(entries.items[i]))
            return true;
    return false;
}

Value plan_closed_members(Arena *arena, Value recorded_groups, Value entries) {
    MapBuilder members = {.arena = arena};
    for (size_t i = 0; i < value_item_count(entries); i++) {
        Value claims = value_get(recorded_groups, plan_group_of(entries.items[i]));
        for (size_t j = 0; j < value_item_count(claims) && is_closed(entries.items[i]); j++)
            map_put(&members, value_string(claim_member(claims.items[j])), value_bool(true));
    }
    return map_finish(&members);
}

Value plan_without_pushed_conditions(Arena *arena, const UsherConfig *config, Value entry) {
    return with_conditions(arena, config, entry, NO_VALUE);
}

Value plan_without_conditions(Arena *arena, const UsherConfig *config, Value entry, Value served) {
    Value groups = value_field(served, "groups"), rules = value_field(entry, "rules");
    ValueSet names = {{.arena = arena}};
    value_set_add(&names, value_cstr(""));
    for (size_t i = 0; i < value_item_count(groups); i++)
        if (!exclusions_has_group(config, value_text(groups.items[i], "name")))
            value_set_add(&names, value_field(groups.items[i], "name"));
    ListBuilder listed = {.arena = arena};
    for (size_t i = 0; i < value_item_count(rules); i++) {
        Value rule = rules.items[i];
        if (exclusions_overlap_rule(config, rule))
            rule = value_with(arena, rule, STR("apiGroups"), value_set_sorted(&names));
        list_add(&listed, rule);
    }
    entry = value_with(arena, entry, STR("rules"), list_finish(&listed));
    return value_with(arena, entry, STR("matchConditions"), NO_VALUE);
}

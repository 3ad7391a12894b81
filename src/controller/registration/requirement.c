#include "controller/registration/requirement.h"

#include "cel/infallible.h"
#include "source/value_set.h"
#include "source/webhook_rules.h"

// A webhook may have 64, and one is kept for usher's own.
#define MAX_PUSHED_CONDITIONS 63
#define MAX_CONDITION_MEMORY (16 * MIB)

static Value flag(bool is_set) {
    return is_set ? value_bool(true) : NO_VALUE;
}

static Value unless_empty(Value list) {
    return value_item_count(list) > 0 ? list : NO_VALUE;
}

Value claim_add_terms(Arena *arena, Value terms, Value selector) {
    static const char *const operators[] = {
        [SELECTOR_EQUALS] = "In",
        [SELECTOR_IN] = "In",
        [SELECTOR_NOT_IN] = "NotIn",
        [SELECTOR_EXISTS] = "Exists",
        [SELECTOR_DOES_NOT_EXIST] = "DoesNotExist",
    };
    ValueSet all = {{.arena = arena}};
    value_set_add_all(&all, terms);
    for (size_t i = 0, count = selector_term_count(selector); i < count; i++) {
        SelectorTerm term = selector_term(selector, i);
        if (term.op == SELECTOR_UNKNOWN)
            continue;
        ValueSet values = {{.arena = arena}};
        for (size_t j = 0; j < term.value_count; j++)
            value_set_add(&values, value_string(value_str(term.values[j])));
        value_set_add(&all, MAP_OF(arena, FIELD("key", value_string(term.key)),
                                   FIELD("operator", value_cstr(operators[term.op])),
                                   FIELD("values", unless_empty(value_set_sorted(&values)))));
    }
    return unless_empty(value_set_sorted(&all));
}

// ---- Conditions ----

static bool runs_in_api_server(const Expression *expression) {
    return !cel_program_reads(expression->program, INPUT_PARAMS) &&
           !cel_program_reads(expression->program, INPUT_NAMESPACE_OBJECT) &&
           !cel_program_extension(expression->program);
}

// The API server leaves the other fields of a request out when they are empty.
static bool cannot_err(const Expression *expression) {
    static const char *const strings[] = {
        "request.operation",        "request.userInfo.username", "request.kind.group",
        "request.kind.version",     "request.kind.kind",         "request.resource.group",
        "request.resource.version", "request.resource.resource", NULL};
    static const char *const lists[] = {"request.userInfo.groups", NULL};
    Arena scratch = arena_make(MAX_CONDITION_MEMORY);
    bool is_sure =
        cel_is_infallible(&scratch, expression->text, &(CelRequiredFields){strings, lists});
    arena_free(&scratch);
    return is_sure;
}

// Whether the policy's conditions would be run for every request that the entry takes in.
static bool entry_matches_exactly(BoundPolicy bound) {
    const MatchCriteria *own = &bound.policy->match, *by = &bound.binding->match;
    for (size_t i = 0; i < own->rules.len; i++)
        if (value_item_count(own->rules.items[i].names) > 0)
            return false;
    return own->excluded.len == 0 && by->excluded.len == 0 && by->any_resource &&
           (selector_term_count(own->object_selector) == 0 ||
            selector_term_count(by->object_selector) == 0);
}

// Under Ignore, an error skips the policy as `false` does, so any of its conditions may go. Under
// Fail the API server refuses the request with a 403. That is right only where the policy would
// have done so, as a mutating one does, and only if no condition that stayed behind could have been
// false. A validating one gives a 422, so it parts only with conditions that cannot err.
static Value safe_conditions(Arena *arena, BoundPolicy bound) {
    const Policy *policy = bound.policy;
    ListBuilder pushed = {.arena = arena};
    for (size_t i = 0; i < policy->conditions.len && pushed.len < MAX_PUSHED_CONDITIONS; i++) {
        const NamedExpression *condition = &policy->conditions.items[i];
        if (runs_in_api_server(&condition->expression) &&
            (policy->mutating || !policy->fails_closed || cannot_err(&condition->expression)))
            list_add(&pushed,
                     MAP_OF(arena, FIELD("name", value_string(condition->name)),
                            FIELD("expression", value_string(condition->expression.text))));
    }
    // Params are looked for first, and their absence can deny whatever the conditions say.
    bool is_safe = !policy->fails_closed ||
                   (policy->param_kind.kind.len == 0 &&
                    (!policy->mutating ||
                     (pushed.len == policy->conditions.len && entry_matches_exactly(bound))));
    return is_safe ? unless_empty(list_finish(&pushed)) : NO_VALUE;
}

// ---- Claims ----

static Value derive(Arena *arena, const Catalog *catalog, BoundPolicy bound) {
    const Policy *policy = bound.policy;
    const PolicyBinding *binding = bound.binding;
    Value rules = webhook_rules_for(arena, &catalog->config, bound);
    if (value_item_count(rules) == 0)
        return NO_VALUE;
    Value namespaces = claim_add_terms(arena, NO_VALUE, policy->match.namespace_selector);
    // One object may meet one selector by its old labels and the other by its new ones.
    Value objects = claim_add_terms(arena, NO_VALUE, binding->match.object_selector);
    if (!value_exists(objects))
        objects = claim_add_terms(arena, NO_VALUE, policy->match.object_selector);
    bool mutating = policy->mutating;
    Value from =
        LIST_OF(arena, value_string(catalog_home(arena, catalog, mutating, false, policy->name)),
                value_string(catalog_home(arena, catalog, mutating, true, binding->name)));
    return MAP_OF(
        arena, FIELD("member", value_string(catalog_bound_id(arena, bound))), FIELD("from", from),
        FIELD("fails", flag(bound_fails_closed(bound))),
        FIELD("reinvoked", flag(policy->reinvoked)), FIELD("exact", flag(policy->match.exact)),
        FIELD("versions", value_string(webhook_rules_versions(arena, policy))),
        FIELD("rules", rules),
        FIELD("namespaces", claim_add_terms(arena, namespaces, binding->match.namespace_selector)),
        FIELD("objects", objects), FIELD("matchConditions", safe_conditions(arena, bound)));
}

Str claim_broken_source(const Catalog *catalog, Value claim) {
    Value from = value_field(claim, "from");
    for (size_t i = 0; i < value_item_count(from); i++)
        if (catalog_invalid_source(catalog, value_str(from.items[i])))
            return value_str(from.items[i]);
    return STR("");
}

// It does if its policy or its binding is in a broken ConfigMap, and the other has not gone.
static bool outlives_policy(Arena *arena, const Catalog *catalog, bool mutating, Value claim) {
    Str names[2];
    str_cut(claim_member(claim), '/', &names[0], &names[1]);
    bool is_stranded = false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Str home = catalog_home(arena, catalog, mutating, i == 1, names[i]);
        if (home.len > 0 && !catalog_invalid_source(catalog, home))
            continue;
        if (!catalog_invalid_source(catalog, value_str(value_at(value_field(claim, "from"), i))))
            return false;
        is_stranded = true;
    }
    return is_stranded;
}

Value claims_of(Arena *arena, const Catalog *catalog, bool mutating, Value recorded) {
    MapBuilder claims = {.arena = arena};
    for (size_t i = 0; i < catalog->bound.len; i++) {
        if (catalog->bound.items[i].policy->mutating != mutating)
            continue;
        Value claim = derive(arena, catalog, catalog->bound.items[i]);
        if (value_exists(claim))
            map_put(&claims, value_field(claim, "member"), claim);
    }
    for (size_t i = 0; i < value_member_count(recorded); i++) {
        Value group = recorded.members[i].value;
        for (size_t j = 0; j < value_item_count(group); j++)
            if (outlives_policy(arena, catalog, mutating, group.items[j]))
                map_put(&claims, value_string(claim_member(group.items[j])), group.items[j]);
    }
    return values_by_key(arena, map_finish(&claims));
}

#include "source/webhook_rules.h"

#include "data/multimap.h"
#include "k8s/name_list.h"
#include "k8s/workload.h"
#include "source/exclusions.h"
#include "source/value_set.h"

// Narrowing compares each of the policy's items with each of the binding's. Past this many pairs,
// the policy's own list is used as it is, which is safe because it matches more requests.
#define MAX_PAIRS 1024

// Events are the one resource that is served in two groups.
#define OTHER_EVENTS_GROUP "events.k8s.io"

static bool is_any(Value names) {
    return name_list_has(names, STR("*"));
}

static Value sorted(Arena *arena, Value list) {
    ValueSet set = {{.arena = arena}};
    value_set_add_all(&set, list);
    return value_set_sorted(&set);
}

static bool has_events(Value patterns) {
    for (size_t i = 0; i < value_item_count(patterns); i++) {
        Str resource, subresource;
        str_cut(value_str(patterns.items[i]), '/', &resource, &subresource);
        if (str_is(resource, "events") || str_is(resource, "*"))
            return true;
    }
    return false;
}

// ---- Narrowing ----

static bool intersect(Str a, Str b, Str *out) {
    *out = str_is(a, "*") ? b : a;
    return str_is(a, "*") || str_is(b, "*") || str_eq(a, b);
}

static Str pattern_of(Arena *arena, Str resource, Str subresource) {
    return subresource.len ? str_format(arena, "%.*s/%.*s", STR_ARG(resource), STR_ARG(subresource))
                           : resource;
}

// The API server refuses a list in which one pattern covers another.
static Value widest_patterns(Arena *arena, Value patterns) {
    MapBuilder all = {.arena = arena};
    for (size_t i = 0; i < value_item_count(patterns); i++)
        map_put(&all, patterns.items[i], patterns.items[i]);
    ListBuilder kept = {.arena = arena};
    for (size_t i = 0; i < all.len; i++) {
        Str pattern = value_str(all.members[i].key), resource, subresource;
        str_cut(pattern, '/', &resource, &subresource);
        const Str wider[] = {STR("*/*"), pattern_of(arena, resource, STR("*")),
                             pattern_of(arena, STR("*"), subresource)};
        bool is_covered = false;
        for (size_t j = 0; j < COUNT_OF(wider); j++)
            is_covered |=
                !str_eq(wider[j], pattern) && value_exists(map_find(&all, value_string(wider[j])));
        if (!is_covered && resource.len > 0)
            list_add(&kept, all.members[i].key);
    }
    return list_finish(&kept);
}

static Value common_resources(Arena *arena, Value own, Value other) {
    if (value_item_count(own) * value_item_count(other) > MAX_PAIRS)
        return own;
    ListBuilder common = {.arena = arena};
    for (size_t i = 0; i < value_item_count(own); i++) {
        for (size_t j = 0; j < value_item_count(other); j++) {
            Str a, a_sub, b, b_sub, resource, subresource;
            str_cut(value_str(own.items[i]), '/', &a, &a_sub);
            str_cut(value_str(other.items[j]), '/', &b, &b_sub);
            if (intersect(a, b, &resource) && intersect(a_sub, b_sub, &subresource))
                list_add(&common, value_string(pattern_of(arena, resource, subresource)));
        }
    }
    return list_finish(&common);
}

static Value common_groups(Arena *arena, Value own, Value other, Value resources) {
    if (is_any(other) || value_item_count(own) * value_item_count(other) > MAX_PAIRS)
        return own;
    ValueSet allowed = {{.arena = arena}};
    value_set_add_all(&allowed, other);
    if (has_events(resources) &&
        (name_list_has(other, STR("")) || name_list_has(other, STR(OTHER_EVENTS_GROUP))))
        value_set_add_all(&allowed, LIST_OF(arena, value_cstr(""), value_cstr(OTHER_EVENTS_GROUP)));
    Value candidates = value_set_list(&allowed);
    ListBuilder common = {.arena = arena};
    for (size_t i = 0; i < value_item_count(candidates); i++)
        if (name_list_matches(own, value_str(candidates.items[i])))
            list_add(&common, candidates.items[i]);
    return list_finish(&common);
}

// The versions are not narrowed, because only the policy's rules decide which version it gets.
static MatchRule narrow(Arena *arena, MatchRule rule, const MatchRule *binding) {
    bool scopes_overlap = !rule.scope || !binding->scope || rule.scope == binding->scope;
    rule.operations &= scopes_overlap ? binding->operations : 0;
    rule.scope = rule.scope ? rule.scope : binding->scope;
    rule.resources = common_resources(arena, rule.resources, binding->resources);
    rule.groups = common_groups(arena, rule.groups, binding->groups, rule.resources);
    return rule;
}

// ---- What the policy's engine leaves out ----

static void add_unless_excluded(const EngineExclusions *engine, Str resource, Str subresource,
                                ListBuilder *out) {
    if (!engine_exclusions_has_resource(engine, resource, subresource))
        list_add(out, value_string(pattern_of(out->arena, resource, subresource)));
}

// A wildcard that covers an excluded resource stays, since a rule cannot say "all but". Where the
// engine sees only certain subresources, those take the place of a wildcard.
static MatchRule without_excluded(Arena *arena, const EngineExclusions *engine, MatchRule rule) {
    ListBuilder kept = {.arena = arena};
    for (size_t i = 0; i < value_item_count(rule.resources); i++) {
        Str resource, subresource;
        str_cut(value_str(rule.resources.items[i]), '/', &resource, &subresource);
        if (!engine->only_subresources || !str_is(subresource, "*")) {
            add_unless_excluded(engine, resource, subresource, &kept);
            continue;
        }
        add_unless_excluded(engine, resource, STR(""), &kept);
        for (Str rest = str_from(engine->only_subresources), word, parent, child;
             str_next_part(&rest, ' ', &word);)
            if (str_cut(word, '/', &parent, &child) && intersect(resource, parent, &parent))
                add_unless_excluded(engine, parent, child, &kept);
    }
    rule.resources = list_finish(&kept);
    rule.operations &= ~engine->operations;
    return rule;
}

// ---- Writing ----

// Other engines accept lists that the API server refuses in a webhook: "*" beside other names, and
// an empty name where that is not the core group.
static Value acceptable_names(Arena *arena, Value names, bool may_be_empty) {
    ListBuilder kept = {.arena = arena};
    for (size_t i = 0; i < value_item_count(names); i++)
        if (may_be_empty || value_str(names.items[i]).len > 0)
            list_add(&kept, names.items[i]);
    return is_any(names) ? LIST_OF(arena, value_cstr("*")) : sorted(arena, list_finish(&kept));
}

static void add_rule(ValueSet *out, const UsherConfig *config, const Policy *policy,
                     MatchRule rule) {
    static const char *const scopes[] = {[MATCH_SCOPE_ANY] = "*",
                                         [MATCH_SCOPE_NAMESPACED] = "Namespaced",
                                         [MATCH_SCOPE_CLUSTER] = "Cluster"};
    Arena *arena = out->by_text.arena;
    const EngineExclusions *engine = exclusions_of_engine(config, policy);
    rule = engine ? without_excluded(arena, engine, rule) : rule;
    if (policy->kind == POLICY_MUTATING)
        rule.operations &= ~(1u << OPERATION_DELETE);
    Value operations = operation_name_list(arena, rule.operations);
    ListBuilder groups = {.arena = arena};
    for (size_t i = 0; i < value_item_count(rule.groups); i++)
        if (!exclusions_has_group(config, value_str(rule.groups.items[i])))
            list_add(&groups, rule.groups.items[i]);
    Value versions = acceptable_names(arena, rule.versions, false);
    Value resources = sorted(arena, widest_patterns(arena, rule.resources));
    if (value_item_count(operations) == 0 || groups.len == 0 || value_item_count(versions) == 0 ||
        value_item_count(resources) == 0)
        return;
    value_set_add(
        out,
        MAP_OF(arena, FIELD("apiGroups", acceptable_names(arena, list_finish(&groups), true)),
               FIELD("apiVersions", versions), FIELD("resources", resources),
               FIELD("operations", operations), FIELD("scope", value_cstr(scopes[rule.scope]))));
}

Value webhook_rules_for(Arena *arena, const UsherConfig *config, BoundPolicy bound) {
    MatchRules own = bound.policy->match.rules, binding = bound.binding->match.rules;
    bool does_nothing = bound.policy->kind == POLICY_VALIDATING && !bound.binding->actions;
    if (does_nothing || (binding.len == 0 && !bound.binding->match.any_resource))
        return value_list(NULL, 0);
    bool is_narrowed = binding.len > 0 && own.len * binding.len <= MAX_PAIRS;
    ValueSet rules = {{.arena = arena}};
    for (size_t i = 0; i < own.len; i++)
        for (size_t j = 0; j < (is_narrowed ? binding.len : 1); j++)
            add_rule(&rules, config, bound.policy,
                     is_narrowed ? narrow(arena, own.items[i], &binding.items[j]) : own.items[i]);
    return value_set_list(&rules);
}

Value webhook_rules_for_templates(Arena *arena) {
    MultiMap resources = {.keys.arena = arena};
    for (const WorkloadKind *kind = workload_kinds; kind->kind; kind++)
        multimap_add(&resources, str_from(kind->group), value_cstr(kind->resource));
    Value by_group = multimap_finish(&resources);
    Value operations = operation_name_list(arena, 1u << OPERATION_CREATE | 1u << OPERATION_UPDATE);
    ListBuilder rules = {.arena = arena};
    for (size_t i = 0; i < value_member_count(by_group); i++)
        list_add(&rules,
                 MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, by_group.members[i].key)),
                        FIELD("apiVersions", LIST_OF(arena, value_cstr("v1"))),
                        FIELD("resources", sorted(arena, by_group.members[i].value)),
                        FIELD("operations", operations), FIELD("scope", value_cstr("Namespaced"))));
    return list_finish(&rules);
}

Value webhook_rules_kinds(Arena *arena, BoundPolicy bound) {
    Value kinds = bound.binding->match.kinds;
    return value_unless_empty(
        sorted(arena, value_item_count(kinds) > 0 ? kinds : bound.policy->match.kinds));
}

// ---- Versions ----

static Str versions_of_rule(Arena *arena, const MatchRule *rule) {
    Buf text = buf_in(arena);
    Value versions = sorted(arena, rule->versions);
    for (size_t i = 0; i < value_item_count(versions); i++)
        buf_printf(&text, "%s%.*s", i ? "," : "", STR_ARG(value_str(versions.items[i])));
    bool in_core = name_list_matches(rule->groups, STR(""));
    if (has_events(rule->resources) &&
        in_core != name_list_matches(rule->groups, STR(OTHER_EVENTS_GROUP)))
        buf_add_cstr(&text, in_core ? " core" : " " OTHER_EVENTS_GROUP);
    return buf_str(&text);
}

Str webhook_rules_versions(Arena *arena, const Policy *policy) {
    ValueSet all = {{.arena = arena}};
    for (size_t i = 0; i < policy->match.rules.len; i++)
        value_set_add(&all, value_string(versions_of_rule(arena, &policy->match.rules.items[i])));
    // If the rules differ in their versions, the version that a request gets depends on all the
    // rules. Such a policy gets a text of its own, and so shares no webhook.
    if (all.by_text.len == 1)
        return value_str(all.by_text.members[0].value);
    Str own = str_concat(arena, STR("those of "), policy->key);
    return policy->part > 0 ? str_format(arena, "%.*s %zu", STR_ARG(own), policy->part) : own;
}

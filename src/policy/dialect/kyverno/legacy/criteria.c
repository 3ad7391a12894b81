// Makes the MatchCriteria of a rule, from which its webhook is registered. They must cover every
// request that match.c accepts, so whatever they cannot say exactly is left out of them. The rest
// goes in, so that the API server does not wait for usher over requests that the rule ignores.
#include "policy/dialect/kyverno/legacy/internal.h"

// ---- Rules ----

static void add_filter(KindRules *rules, const LegacyFilter *filter, unsigned operations) {
    KindPattern ephemeral = {.kind = STR("Pod"), .subresource = STR(LEGACY_EPHEMERAL_CONTAINERS)};
    for (size_t i = 0; i < filter->kinds.len; i++) {
        KindPattern pattern = filter->kinds.items[i];
        kind_rules_add(rules, pattern, operations);
        if (!legacy_kind_includes_ephemeral(pattern))
            continue;
        // With the pattern's own group and version, both resources share one rule.
        ephemeral.group = pattern.group;
        ephemeral.version = pattern.version;
        kind_rules_add(rules, ephemeral, operations);
    }
}

static bool has_only_builtin_kinds(const LegacyFilter *filter) {
    for (size_t i = 0; i < filter->kinds.len; i++)
        if (!kind_pattern_builtin(filter->kinds.items[i]))
            return false;
    return true;
}

// Under `all`, the kinds of any one filter cover the rule.
static bool set_rules(Arena *arena, const LegacyFilters *match, MatchCriteria *out) {
    KindRules rules = {.arena = arena};
    const LegacyFilter *chosen = match->filters.items;
    unsigned common = ALL_OPERATIONS;
    for (size_t i = 0; i < match->filters.len; i++) {
        const LegacyFilter *filter = &match->filters.items[i];
        common &= filter->operations;
        if (!match->needs_all)
            add_filter(&rules, filter, filter->operations);
        else if (has_only_builtin_kinds(filter))
            chosen = filter;
    }
    if (match->needs_all)
        add_filter(&rules, chosen, common);
    return kind_rules_finish(&rules, out);
}

// ---- Selectors ----

static void add_terms(Arena *arena, const LegacySelector *selector, ListBuilder *out) {
    for (size_t i = 0, count = selector_term_count(selector->plain); i < count; i++) {
        SelectorTerm term = selector_term(selector->plain, i);
        Value values = value_unless_empty(value_list(term.values, term.value_count));
        list_add(out, selector_expression(arena, term.key, term.op, values));
    }
    // A key that is a glob is never a valid name.
    for (size_t i = 0; i < value_member_count(selector->globs); i++) {
        Str key = value_str(selector->globs.members[i].key);
        if (!names_problem(NAME_QUALIFIED, key))
            list_add(out, selector_expression(arena, key, SELECTOR_EXISTS, NO_VALUE));
    }
}

static Value selector_of(Arena *arena, const ListBuilder *terms) {
    return terms->len > 0 ? selector_of_expressions(arena, list_finish(terms)) : NO_VALUE;
}

// Appends those of a filter's namespaces that are plain names, and returns whether all are.
static bool add_plain_names(Value namespaces, ListBuilder *out) {
    bool are_plain = value_item_count(namespaces) > 0;
    for (size_t i = 0; i < value_item_count(namespaces); i++) {
        if (names_problem(NAME_DNS_LABEL, value_str(namespaces.items[i])))
            are_plain = false;
        else
            list_add(out, namespaces.items[i]);
    }
    return are_plain;
}

static void add_name_term(SelectorOperator op, const ListBuilder *names, ListBuilder *out) {
    if (names->len > 0)
        list_add(out, selector_expression(out->arena, STR(NAMESPACE_NAME_LABEL), op,
                                          list_finish(names)));
}

static void add_matched_names(const LegacyFilters *match, ListBuilder *out) {
    ListBuilder names = {.arena = out->arena};
    for (size_t i = 0; i < match->filters.len; i++) {
        bool are_plain = add_plain_names(match->filters.items[i].namespaces, &names);
        if (!match->needs_all && !are_plain)
            return;
        if (match->needs_all && are_plain)
            break;
        if (match->needs_all)
            names.len = 0;
    }
    add_name_term(SELECTOR_IN, &names, out);
}

static bool has_same_kinds(const LegacyFilter *a, const LegacyFilter *b) {
    for (size_t i = 0; a->kinds.len == b->kinds.len && i < a->kinds.len; i++) {
        KindPattern x = a->kinds.items[i], y = b->kinds.items[i];
        if (!str_eq(x.group, y.group) || !str_eq(x.version, y.version) || !str_eq(x.kind, y.kind) ||
            !str_eq(x.subresource, y.subresource))
            return false;
    }
    return a->kinds.len == b->kinds.len;
}

// Whether the filter excludes everything that `match` takes in, in each of its namespaces.
static bool excludes_whole_namespaces(const LegacyFilter *filter, const LegacyFilters *match) {
    if (value_item_count(filter->names) > 0 || value_member_count(filter->annotations) > 0 ||
        filter->selector.is_given || filter->namespace_selector.is_given ||
        legacy_filter_has_users(filter))
        return false;
    if (filter->kinds.len == 0 && filter->operations == ALL_OPERATIONS)
        return true;
    const LegacyFilter *only = match->filters.items;
    return match->filters.len == 1 && (only->operations & ~filter->operations) == 0 &&
           (filter->kinds.len == 0 || has_same_kinds(filter, only));
}

static void add_excluded_names(const LegacyRule *rule, ListBuilder *out) {
    const LegacyFilters *exclude = &rule->exclude;
    if (exclude->needs_all && exclude->filters.len > 1)
        return;
    ListBuilder names = {.arena = out->arena};
    for (size_t i = 0; i < exclude->filters.len; i++)
        if (excludes_whole_namespaces(&exclude->filters.items[i], &rule->match))
            add_plain_names(exclude->filters.items[i].namespaces, &names);
    add_name_term(SELECTOR_NOT_IN, &names, out);
}

// The object of a CONNECT matches no objectSelector at all, not even one that asks for a label to
// be absent. Only subresources are connected to.
static bool can_connect(const LegacyFilter *filter) {
    for (size_t i = 0; i < filter->kinds.len; i++)
        if (filter->kinds.items[i].subresource.len > 0)
            return true;
    return false;
}

bool legacy_criteria(Arena *arena, const LegacyRule *rule, MatchCriteria *out) {
    const LegacyFilters *match = &rule->match;
    ListBuilder of_namespace = {.arena = arena}, of_object = {.arena = arena};
    for (size_t i = 0; (match->needs_all || match->filters.len == 1) && i < match->filters.len;
         i++) {
        const LegacyFilter *filter = &match->filters.items[i];
        add_terms(arena, &filter->namespace_selector, &of_namespace);
        if (!can_connect(filter))
            add_terms(arena, &filter->selector, &of_object);
    }
    add_matched_names(match, &of_namespace);
    add_excluded_names(rule, &of_namespace);
    *out = (MatchCriteria){.namespace_selector = selector_of(arena, &of_namespace),
                           .object_selector = selector_of(arena, &of_object),
                           .is_literal = true,
                           .allows_missing_namespace = true};
    return set_rules(arena, match, out);
}

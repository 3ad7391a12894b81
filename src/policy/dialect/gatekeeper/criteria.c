// Reads a constraint's `spec.match` into MatchCriteria, from which its webhook is registered. They
// cover every request that Gatekeeper's default webhook is sent and that match.c accepts.
#include "policy/dialect/gatekeeper/internal.h"

#include "base/glob.h"
#include "policy/dialect/kind_rules.h"

// ---- The form ----

static bool check_glob(Node node, Diag *diag) {
    Str inner = value_str(node.value);
    str_take_prefix(&inner, STR("*"));
    str_take_suffix(&inner, STR("*"));
    for (size_t i = 0; i < inner.len; i++) {
        char c = inner.ptr[i];
        if (!char_is_digit(c) && !(c >= 'a' && c <= 'z') && c != '-' && c != ':' && c != '.')
            return diag_fail(diag, node.span,
                             "'%.*s' may have only lower-case letters, digits, '-', '.' and ':', "
                             "with a '*' at its start or its end",
                             STR_ARG(value_str(node.value)));
    }
    return true;
}

static const DocSchema glob_form = {VALUE_STRING, .check = check_glob};

// An entry of `kinds` stands for every pair of one of its groups and one of its kinds.
#define MAX_KIND_PAIRS 2000

static Value any_if_empty(Value list) {
    static const Value any = {VALUE_STRING, .len = 1, .chars = "*"};
    return value_item_count(list) > 0 ? list : value_list(&any, 1);
}

static bool check_pair_count(Node entries, Diag *diag) {
    uint64_t count = 0;
    for (size_t i = 0; i < value_item_count(entries.value) && count <= MAX_KIND_PAIRS; i++)
        count += (uint64_t)any_if_empty(value_field(entries.value.items[i], "apiGroups")).len *
                 any_if_empty(value_field(entries.value.items[i], "kinds")).len;
    return count <= MAX_KIND_PAIRS ||
           diag_fail(diag, entries.key_span, "it may make at most %d pairs of a group and a kind",
                     MAX_KIND_PAIRS);
}

// clang-format off
static const DocSchema kinds_form = {VALUE_MAP, DOC_FIELDS(
    {"apiGroups", &doc_string_list}, {"kinds", &doc_string_list})};

const DocSchema gatekeeper_match_form = {VALUE_MAP, DOC_FIELDS(
    {"kinds", DOC_LIST(&kinds_form, .check = check_pair_count)},
    {"scope", DOC_ENUM("*", "Cluster", "Namespaced")},
    {"namespaces", DOC_LIST(&glob_form)},
    {"excludedNamespaces", DOC_LIST(&glob_form)},
    {"labelSelector", &doc_selector},
    {"namespaceSelector", &doc_selector},
    {"name", &glob_form},
    {"source", DOC_ENUM("All", "Original", "Generated")})};
// clang-format on

// ---- Rules ----

// The subresources that Gatekeeper's default webhook is sent. A constraint matches one by the kind
// of the object that is sent, which is not always the kind of its parent.
static const struct {
    const char *sent_group, *sent_kind, *group, *kind, *subresource;
} subresources[] = {
    {"", "Pod", "", "Pod", "ephemeralcontainers"},
    {"", "Pod", "", "Pod", "resize"},
    {"", "Binding", "", "Pod", "binding"},
    {"policy", "Eviction", "", "Pod", "eviction"},
    {"", "PodAttachOptions", "", "Pod", "attach"},
    {"", "PodExecOptions", "", "Pod", "exec"},
    {"", "PodPortForwardOptions", "", "Pod", "portforward"},
    {"", "PodProxyOptions", "", "Pod", "proxy"},
    {"", "NodeProxyOptions", "", "Node", "proxy"},
    {"", "ServiceProxyOptions", "", "Service", "proxy"},
    {"", "Service", "", "Service", "status"},
    {"autoscaling", "Scale", "", "ReplicationController", "scale"},
    {"autoscaling", "Scale", "apps", "Deployment", "scale"},
    {"autoscaling", "Scale", "apps", "ReplicaSet", "scale"},
    {"autoscaling", "Scale", "apps", "StatefulSet", "scale"},
};

static void add_pattern(KindRules *rules, Str group, Str kind, Str subresource) {
    KindPattern pattern = {
        .group = group, .version = STR("*"), .kind = kind, .subresource = subresource};
    kind_rules_add(rules, pattern, ALL_OPERATIONS);
}

// Lists such as ["", apps] and [Pod, Deployment] also make pairs that do not exist, and each would
// register every resource of its group. No CRD can be in a built-in group that has no dot.
static bool cannot_exist(Str group, Str kind) {
    if (str_is_one_of(group, "core v1") || str_contains(group, STR("/")))
        return true;
    if (glob_has_wildcards(group) || str_contains(group, STR(".")))
        return false;
    bool knows_group = false, knows_kind = false;
    const KindInfo *info;
    for (size_t i = 0; (info = kinds_builtin_at(i)); i++) {
        bool is_group = str_eq(info->gvk.group, group),
             is_kind = str_eq_nocase(info->gvk.kind, kind);
        if (is_group && str_eq(info->gvk.kind, kind))
            return false;
        knows_group |= is_group;
        knows_kind |= is_kind;
    }
    return knows_group && knows_kind;
}

static bool warn_of_kind(PolicyReader *reader, Node kind) {
    const KindInfo *info;
    for (size_t i = 0; (info = kinds_builtin_at(i)); i++)
        if (str_eq_nocase(info->gvk.kind, value_str(kind.value)))
            break;
    Str fix = info ? str_format(reader->arena, "there is a kind %.*s in the group '%.*s'",
                                STR_ARG(info->gvk.kind), STR_ARG(info->gvk.group))
                   : STR("");
    return policy_warn_at(reader, kind.span, str_chars(fix),
                          "'%.*s' matches nothing: none of these apiGroups has such a kind",
                          STR_ARG(value_str(kind.value)));
}

static bool add_entry(PolicyReader *reader, Node entry, KindRules *rules) {
    Value groups = any_if_empty(value_field(entry.value, "apiGroups"));
    Value kinds = any_if_empty(value_field(entry.value, "kinds"));
    for (size_t i = 0; i < kinds.len; i++) {
        Str kind = value_str(kinds.items[i]);
        bool exists = false;
        for (size_t j = 0; j < groups.len; j++) {
            if (cannot_exist(value_str(groups.items[j]), kind))
                continue;
            exists = true;
            add_pattern(rules, value_str(groups.items[j]), kind, STR(""));
        }
        if (!exists && !warn_of_kind(reader, node_at(node_field(entry, "kinds"), i)))
            return false;
    }
    return true;
}

static bool set_scope(Arena *arena, Str scope, MatchRules *rules) {
    MatchRule *items = ARENA_NEW(arena, MatchRule, rules->len);
    for (size_t i = 0; items && i < rules->len; i++) {
        items[i] = rules->items[i];
        items[i].scope = str_is(scope, "Cluster")      ? MATCH_SCOPE_CLUSTER
                         : str_is(scope, "Namespaced") ? MATCH_SCOPE_NAMESPACED
                                                       : MATCH_SCOPE_ANY;
    }
    rules->items = items;
    return items != NULL;
}

static bool read_rules(PolicyReader *reader, Node match, MatchCriteria *out) {
    Node kinds = node_field(match, "kinds");
    KindRules rules = {.arena = reader->arena, .allows_any_plural = true};
    // With no entries, the absent first one stands for every kind.
    for (size_t i = 0; i == 0 || i < value_item_count(kinds.value); i++)
        if (!add_entry(reader, node_at(kinds, i), &rules))
            return false;
    for (size_t i = 0; i < COUNT_OF(subresources); i++)
        if (gatekeeper_kinds_match(kinds.value, str_from(subresources[i].sent_group),
                                   str_from(subresources[i].sent_kind)))
            add_pattern(&rules, str_from(subresources[i].group), str_from(subresources[i].kind),
                        str_from(subresources[i].subresource));
    return (kind_rules_finish(&rules, out) &&
            set_scope(reader->arena, value_text(match.value, "scope"), &out->rules)) ||
           diag_no_memory(reader->diag);
}

// ---- Selectors ----

// A selector on a Namespace's name, for those of the globs that are plain names. It has no terms
// if a selector would be narrower than the globs.
static Value name_selector(Arena *arena, Value globs, SelectorOperator op) {
    ListBuilder names = {.arena = arena};
    for (size_t i = 0; i < value_item_count(globs); i++)
        if (!names_problem(NAME_DNS_LABEL, value_str(globs.items[i])))
            list_add(&names, globs.items[i]);
    if (names.len == 0 || (op == SELECTOR_IN && names.len < globs.len))
        return NO_VALUE;
    Value term = selector_expression(arena, STR(NAMESPACE_NAME_LABEL), op, list_finish(&names));
    return selector_of_expressions(arena, LIST_OF(arena, term));
}

bool gatekeeper_matches_namespaces(Value match) {
    return !str_is(value_text(match, "scope"), "Namespaced") &&
           gatekeeper_kinds_match(value_field(match, "kinds"), STR(""), STR("Namespace"));
}

// The object of a CONNECT matches no objectSelector at all. To Gatekeeper it has no labels, which a
// selector may accept.
static bool selects_a_connect(Value match) {
    for (size_t i = 0; i < COUNT_OF(subresources); i++) {
        Str kind = str_from(subresources[i].sent_kind);
        if (str_has_suffix(kind, STR("Options")) &&
            gatekeeper_kinds_match(value_field(match, "kinds"), STR(""), kind))
            return selector_matches(value_field(match, "labelSelector"), NO_VALUE);
    }
    return false;
}

static void read_selectors(Arena *arena, Value match, PolicyBinding *binding) {
    Value by_name = selector_intersect(
        arena, name_selector(arena, value_field(match, "namespaces"), SELECTOR_IN),
        name_selector(arena, value_field(match, "excludedNamespaces"), SELECTOR_NOT_IN));
    Value by_labels = value_field(match, "namespaceSelector");
    binding->reads_namespace =
        match_reads_namespace(&(MatchCriteria){.namespace_selector = by_labels});
    // When a Namespace is updated, the API server tests only its new labels. Gatekeeper tests the
    // old ones too, so that removing the label cannot slip past the constraint.
    if (gatekeeper_matches_namespaces(match))
        by_labels = NO_VALUE;
    binding->match.namespace_selector = selector_intersect(arena, by_labels, by_name);
    if (!selects_a_connect(match))
        binding->match.object_selector = value_field(match, "labelSelector");
}

bool gatekeeper_read_criteria(PolicyReader *reader, Node match, PolicyBinding *binding) {
    Node source = node_field(match, "source");
    binding->match = (MatchCriteria){.is_literal = true};
    read_selectors(reader->arena, match.value, binding);
    return read_rules(reader, match, &binding->match) &&
           (!str_is(value_str(source.value), "Generated") ||
            policy_warn_at(reader, source.span, "remove `source`, to judge the real pods",
                           "the constraint '%.*s' matches nothing: usher runs no "
                           "ExpansionTemplate",
                           STR_ARG(binding->name)));
}

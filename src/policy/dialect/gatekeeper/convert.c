// Converts each constraint to a policy of its own, with its parameters written in. So the result
// needs none of Gatekeeper's CRDs.
#include "policy/dialect/gatekeeper/internal.h"

#include "data/build.h"
#include "k8s/name_list.h"
#include "policy/convert/draft.h"

// ---- What rules and selectors cannot say ----

static Term kinds_term(Arena *arena, Value kinds) {
    StrVec terms = {0};
    for (size_t i = 0; i < value_item_count(kinds); i++) {
        Value entry = kinds.items[i];
        (void)VEC_PUSH(
            arena, &terms,
            term_and(arena,
                     term_is_listed(arena, "request.kind.group", value_field(entry, "apiGroups")),
                     term_is_listed(arena, "request.kind.kind", value_field(entry, "kinds"))));
    }
    return terms.len > 0 ? term_any(arena, &terms) : TERM_TRUE;
}

// A selector on the Namespace's name holds the list only if all are plain names.
static bool needs_condition(Value globs) {
    for (size_t i = 0; i < value_item_count(globs); i++)
        if (names_problem(NAME_DNS_LABEL, value_str(globs.items[i])))
            return true;
    return false;
}

static Term namespaces_term(Arena *arena, Value match) {
    Value included = value_field(match, "namespaces");
    Value excluded = value_field(match, "excludedNamespaces");
    Term is_included =
        needs_condition(included) ? term_matches_any(arena, TERM_NAMESPACE, included) : TERM_TRUE;
    Term is_excluded =
        needs_condition(excluded) ? term_matches_any(arena, TERM_NAMESPACE, excluded) : TERM_FALSE;
    return term_or(arena, STR(TERM_NAMESPACE " == \"\""),
                   term_and(arena, is_included, term_not(arena, is_excluded)));
}

// For a constraint that also matches Namespaces, whose old labels count as well as their new ones.
// The same object must meet both selectors.
static Term namespace_labels_term(Arena *arena, Value match) {
    Value selector = value_field(match, "namespaceSelector");
    if (selector_term_count(selector) == 0)
        return TERM_TRUE;
    Term selects =
        term_selects(arena, "each.metadata.?labels.orValue({})",
                     selector_intersect(arena, selector, value_field(match, "labelSelector")));
    return str_format(arena,
                      TERM_IS_NAMESPACE " ?\n  [object, oldObject].exists(each, each != null && "
                                        "%.*s) :\n  namespaceObject == null || %.*s",
                      STR_ARG(selects),
                      STR_ARG(term_selects(arena, TERM_NAMESPACE_LABELS, selector)));
}

// For a selector that the options of a CONNECT meet, because no objectSelector matches those.
static Term object_labels_term(Arena *arena, Value selector) {
    if (selector_term_count(selector) == 0)
        return TERM_TRUE;
    Term selects = term_selects(arena, "each.?metadata.?labels.orValue({})", selector);
    return str_format(arena, "[object, oldObject].exists(each, each != null && %.*s)",
                      STR_ARG(selects));
}

static void add_conditions(ConvertDraft *draft, Value match) {
    Arena *arena = draft->arena;
    Value kinds = value_field(match, "kinds");
    bool has_any_resource = false;
    for (size_t i = 0; i < draft->match.rules.len; i++)
        has_any_resource |= name_list_has(draft->match.rules.items[i].resources, STR("*"));
    if (has_any_resource)
        convert_require(draft, "kinds", kinds_term(arena, kinds));
    convert_require(draft, "namespaces", namespaces_term(arena, match));
    // The options of a CONNECT have no name, although the request has one.
    const char *name =
        has_any_resource ? "(request.operation == \"CONNECT\" ? \"\" : " TERM_NAME ")" : TERM_NAME;
    if (value_text(match, "name").len > 0)
        convert_require(draft, "name", term_matches_glob(arena, name, value_text(match, "name")));
    if (selector_term_count(draft->match.object_selector) == 0)
        convert_require(draft, "label-selector",
                        object_labels_term(arena, value_field(match, "labelSelector")));
    if (gatekeeper_matches_namespaces(match))
        convert_require(draft, "namespace-selector", namespace_labels_term(arena, match));
}

// ---- The constraint ----

static bool narrow_operations(ConvertDraft *draft) {
    const GatekeeperTemplate *template = draft->policy->details;
    MatchRules *rules = &draft->match.rules;
    MatchRule *items = ARENA_NEW(draft->arena, MatchRule, rules->len);
    if (!items)
        return diag_no_memory(draft->diag);
    for (size_t i = 0; i < rules->len; i++) {
        items[i] = rules->items[i];
        items[i].operations &= template->operations;
    }
    rules->items = items;
    return true;
}

static void write_parameters(ConvertDraft *draft) {
    Arena *arena = draft->arena;
    Value constraint = value_with(arena, draft->binding->params, STR("status"), NO_VALUE);
    Value parameters = value_path(constraint, "spec.parameters");
    constraint = value_with_path(arena, constraint, "metadata.managedFields", NO_VALUE);
    draft->fixed_params = term_dyn_literal(arena, constraint);
    Str literal = term_dyn_literal(arena, value_exists(parameters) ? parameters : value_null());
    draft->fixed_variables = MAP_OF(arena, FIELD("params", value_string(literal)));
}

bool gatekeeper_convert(ConvertDraft *draft) {
    const GatekeeperConstraint *constraint = draft->binding->details;
    Node spec = node_field(draft->binding->document, "spec");
    draft->actions |= gatekeeper_actions_in_tree(spec.value);
    if (!draft->actions)
        return policy_unsupported(
            draft->diag, node_field(spec, "scopedEnforcementActions").key_span,
            "list an action for the enforcement point vap.k8s.io", "it has no action at admission");
    if (str_is(value_text(constraint->match, "source"), "Generated"))
        return policy_unsupported(draft->diag, node_path(spec, "match.source").span,
                                  "remove `source`, to judge the real pods",
                                  "it matches only what an ExpansionTemplate generates");
    draft->match = draft->binding->match;
    draft->binding_match = (MatchCriteria){0};
    draft->reason = STR("Forbidden");
    convert_note_general(draft, "A denial names one failed validation of one constraint, where "
                                "Gatekeeper lists them all");
    write_parameters(draft);
    add_conditions(draft, constraint->match);
    return narrow_operations(draft) && convert_emit(draft);
}

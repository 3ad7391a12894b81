// Converts one rule. Its filters and its overrides become conditions, which say in CEL what match.c
// and actions.c do.
#include "policy/dialect/kyverno/legacy/internal.h"

#include "base/glob.h"
#include "data/build.h"
#include "policy/convert/draft.h"

// Each override nests the condition one level deeper.
#define MAX_OVERRIDES 50

#define METADATA "(object != null ? object : oldObject).?metadata"
#define NAMESPACE_LABELS "(namespaceObject == null ? {} : " TERM_NAMESPACE_LABELS ")"
#define USERNAME "request.userInfo.?username.orValue(\"\")"

// ---- Globs and selectors ----

static Term pairs_term(Arena *arena, const char *map, Value globs) {
    StrVec terms = {0};
    Str value = str_format(arena, "%s[key]", map);
    for (size_t i = 0; i < value_member_count(globs); i++) {
        Term fits =
            term_and(arena, term_matches_glob(arena, "key", value_str(globs.members[i].key)),
                     term_matches_glob(arena, str_chars(value), value_str(globs.members[i].value)));
        (void)VEC_PUSH(arena, &terms,
                       str_format(arena, "%s.exists(key, %.*s)", map, STR_ARG(fits)));
    }
    return term_all(arena, &terms);
}

static Term selector_term_of(Arena *arena, const char *labels, const LegacySelector *selector) {
    return term_and(arena, term_selects(arena, labels, selector->plain),
                    pairs_term(arena, labels, selector->globs));
}

// ---- Filters ----

// For a subresource the request may have another kind than the parent's, which the pattern names.
static bool parent_kind_term(ConvertDraft *draft, const LegacyFilter *filter, KindPattern pattern,
                             Term *out) {
    const KindInfo *builtin = kind_pattern_builtin(pattern);
    bool has_own_kind = pattern.subresource.len == 0 || str_is(pattern.subresource, "status") ||
                        str_is(pattern.kind, "*");
    if (!has_own_kind && !builtin)
        return policy_unsupported(draft->diag, filter->written.span,
                                  "write a native policy that names the resource",
                                  "the resource of the kind '%.*s' is not known, and its "
                                  "subresources cannot be matched without it",
                                  STR_ARG(pattern.kind));
    *out = has_own_kind
               ? term_matches_glob(draft->arena, "request.kind.kind", pattern.kind)
               : term_matches_glob(draft->arena, "request.resource.resource", builtin->resource);
    return true;
}

static bool kinds_term(ConvertDraft *draft, const LegacyFilter *filter, Term *out) {
    Arena *arena = draft->arena;
    StrVec terms = {0};
    for (size_t i = 0; i < filter->kinds.len; i++) {
        KindPattern pattern = filter->kinds.items[i];
        Value subresources = LIST_OF(arena, value_string(pattern.subresource),
                                     legacy_kind_includes_ephemeral(pattern)
                                         ? value_cstr(LEGACY_EPHEMERAL_CONTAINERS)
                                         : NO_VALUE);
        Term parts[] = {TERM_TRUE,
                        term_matches_glob(arena, "request.resource.group", pattern.group),
                        term_matches_glob(arena, "request.resource.version", pattern.version),
                        term_matches_any(arena, TERM_SUBRESOURCE, subresources)};
        if (!parent_kind_term(draft, filter, pattern, &parts[0]))
            return false;
        (void)VEC_PUSH(arena, &terms, term_all(arena, &(StrVec){parts, COUNT_OF(parts)}));
    }
    *out = terms.len > 0 ? term_any(arena, &terms) : TERM_TRUE;
    return true;
}

static Term subject_term(Arena *arena, Value subject) {
    Str kind = value_text(subject, "kind"), name = value_text(subject, "name");
    if (str_is(kind, "Group"))
        return str_format(arena, TERM_GROUPS ".exists(group, %.*s)",
                          STR_ARG(term_matches_glob(arena, "group", name)));
    if (str_is(kind, "ServiceAccount"))
        name = str_format(arena, "system:serviceaccount:%.*s:%.*s",
                          STR_ARG(value_text(subject, "namespace")), STR_ARG(name));
    return str_is_one_of(kind, "User ServiceAccount") ? term_matches_glob(arena, USERNAME, name)
                                                      : TERM_FALSE;
}

// All of a filter but its kinds and operations.
static Term fields_term(Arena *arena, const LegacyFilter *filter) {
    StrVec subjects = {0};
    for (size_t i = 0; i < value_item_count(filter->subjects); i++)
        (void)VEC_PUSH(arena, &subjects, subject_term(arena, filter->subjects.items[i]));
    Term parts[] = {
        filter->is_empty ? TERM_FALSE : TERM_TRUE,
        term_is_listed(arena, TERM_NAME, filter->names),
        term_is_listed(arena, TERM_NAMESPACE, filter->namespaces),
        pairs_term(arena, METADATA ".?annotations.orValue({})", filter->annotations),
        selector_term_of(arena, METADATA ".?labels.orValue({})", &filter->selector),
        filter->namespace_selector.is_given ? term_not(arena, STR(TERM_IS_NAMESPACE)) : TERM_TRUE,
        selector_term_of(arena, NAMESPACE_LABELS, &filter->namespace_selector),
        subjects.len > 0 ? term_any(arena, &subjects) : TERM_TRUE,
    };
    return term_all(arena, &(StrVec){parts, COUNT_OF(parts)});
}

static bool is_literal_or_any(Str glob) {
    return str_is(glob, "*") || !glob_has_wildcards(glob);
}

// Whether the rules already say all that the kinds and operations of `match` do.
static bool rules_are_exact(Arena *arena, const LegacyFilters *match) {
    for (size_t i = 0; i < match->filters.len; i++) {
        const LegacyFilter *filter = &match->filters.items[i];
        if (match->filters.len > 1 &&
            (match->needs_all || !str_eq(fields_term(arena, filter), TERM_TRUE)))
            return false;
        for (size_t j = 0; j < filter->kinds.len; j++) {
            KindPattern pattern = filter->kinds.items[j];
            if (!kind_pattern_resource(pattern) || !is_literal_or_any(pattern.group) ||
                !is_literal_or_any(pattern.version) || !is_literal_or_any(pattern.subresource))
                return false;
        }
    }
    return true;
}

static bool block_term(ConvertDraft *draft, const LegacyFilters *block, bool tests_kinds,
                       Term *out) {
    Arena *arena = draft->arena;
    StrVec terms = {0};
    for (size_t i = 0; i < block->filters.len; i++) {
        const LegacyFilter *filter = &block->filters.items[i];
        if (value_item_count(filter->roles) > 0 || value_item_count(filter->cluster_roles) > 0)
            return policy_unsupported(draft->diag, filter->written.span,
                                      "list `subjects`, or ask the `authorizer` in a precondition",
                                      "it matches by role, and a native policy cannot read a "
                                      "user's roles");
        Term parts[] = {TERM_TRUE, TERM_TRUE, fields_term(arena, filter)};
        if (tests_kinds && !kinds_term(draft, filter, &parts[0]))
            return false;
        if (tests_kinds && filter->operations != ALL_OPERATIONS)
            parts[1] = term_matches_any(arena, "request.operation",
                                        operation_name_list(arena, filter->operations));
        (void)VEC_PUSH(arena, &terms, term_all(arena, &(StrVec){parts, COUNT_OF(parts)}));
    }
    *out = block->needs_all && terms.len > 0 ? term_all(arena, &terms) : term_any(arena, &terms);
    return true;
}

// ---- Actions ----

static Term fits_term(Arena *arena, const LegacyOverride *override, bool in_server) {
    Term is_namespaced =
        term_and(arena, STR(TERM_NAMESPACE " != \"\""), term_not(arena, STR(TERM_IS_NAMESPACE)));
    bool has_selector = override->namespace_selector.is_given;
    Term selects = selector_term_of(arena, NAMESPACE_LABELS, &override->namespace_selector);
    if (!in_server)
        return term_and(arena,
                        term_is_listed(arena, "(" TERM_IS_NAMESPACE " ? \"\" : " TERM_NAMESPACE ")",
                                       override->namespaces),
                        selects);
    if (value_item_count(override->namespaces) == 0 && !has_selector)
        return TERM_TRUE;
    return term_and(arena, is_namespaced,
                    term_or(arena, term_matches_any(arena, TERM_NAMESPACE, override->namespaces),
                            has_selector ? selects : TERM_FALSE));
}

static Term overrides_term(Arena *arena, const LegacyActions *actions, bool in_server,
                           Term otherwise) {
    for (size_t i = actions->overrides.len; i-- > 0;) {
        Term fits = fits_term(arena, &actions->overrides.items[i], in_server);
        otherwise = actions->overrides.items[i].enforces
                        ? term_or(arena, fits, otherwise)
                        : term_and(arena, term_not(arena, fits), otherwise);
    }
    return otherwise;
}

static Term enforced_term(Arena *arena, const LegacyRule *rule) {
    Term by_default = legacy_enforces_by_default(rule) ? TERM_TRUE : TERM_FALSE;
    Term in_engine = rule->actions.has_action
                         ? by_default
                         : overrides_term(arena, &rule->spec->actions, false, by_default);
    return term_and(arena,
                    overrides_term(arena, legacy_overrides_in_server(rule), true, by_default),
                    overrides_term(arena, &rule->actions, false, in_engine));
}

// ---- The rule ----

// The API server denies for a missing param even if the binding only audits.
static void describe_params(ConvertDraft *draft, const LegacyRule *rule, bool denies) {
    if (!draft->param_ref.given)
        return;
    Span span = node_path(rule->written, "validate.cel.paramRef").key_span;
    convert_note_general(draft, "If the cluster lacks a policy's paramKind, the API server denies "
                                "the requests that the policy matches, whatever its action");
    if (draft->param_ref.namespace_name.len == 0)
        convert_note_general(draft, "Namespaced params with no paramRef.namespace deny each "
                                    "cluster-scoped request that the policy's rules match, "
                                    "whatever its conditions and its action");
    if (draft->param_ref.deny_if_missing && denies)
        convert_note(draft, span,
                     "a missing param now also denies the requests that only a matchCondition "
                     "rules out");
    else if (draft->param_ref.deny_if_missing)
        convert_note(draft, span, "a missing param is no longer reported");
    draft->param_ref.deny_if_missing &= denies;
}

static bool has_kind_of_any_group(const LegacyFilters *match, Str *kind) {
    for (size_t i = 0; i < match->filters.len; i++)
        for (size_t j = 0; j < match->filters.items[i].kinds.len; j++) {
            KindPattern pattern = match->filters.items[i].kinds.items[j];
            *kind = pattern.kind;
            if (!kind_pattern_builtin(pattern) && glob_has_wildcards(pattern.group))
                return true;
        }
    return false;
}

// The API server looks for params before it tests the condition on the kind. With a rule for every
// resource, a failure there would deny even the request that creates the param.
static bool check_params_stay_in_kinds(ConvertDraft *draft, const LegacyRule *rule) {
    KindInfo info;
    Str kind;
    if (draft->policy->param_kind.kind.len == 0 || !has_kind_of_any_group(&rule->match, &kind))
        return true;
    bool cannot_fail = kinds_builtin(draft->policy->param_kind, &info) &&
                       !draft->param_ref.deny_if_missing &&
                       (!info.namespaced || draft->param_ref.namespace_name.len > 0);
    return cannot_fail ||
           policy_unsupported(draft->diag, node_path(rule->written, "validate.cel.paramKind").span,
                              "give the kind its group, as in example.com/v1/Widget",
                              "'%.*s' is matched as every resource of every group, and the API "
                              "server would deny them all if it could not find the params",
                              STR_ARG(kind));
}

static bool emit_variant(const ConvertDraft *whole, bool enforces, Term where) {
    if (str_eq(where, TERM_FALSE))
        return true;
    const LegacyRule *rule = whole->policy->details;
    ConvertDraft draft = convert_draft_copy(whole);
    if (!str_eq(where, TERM_TRUE))
        draft.name =
            str_concat(draft.arena, draft.name, enforces ? STR(".enforce") : STR(".audit"));
    draft.actions = enforces ? ACTION_DENY : legacy_audit_actions(rule);
    convert_require(&draft, enforces ? "enforced" : "audited", where);
    describe_params(&draft, rule, enforces && draft.policy->fails_closed);
    return check_params_stay_in_kinds(&draft, rule) && convert_emit(&draft);
}

// "ubResource" finds both subResource and requestSubResource.
static void note_hidden_fields(ConvertDraft *draft, const Expression *expression) {
    if (str_contains(expression->text, STR("ubResource")) ||
        str_contains(expression->text, STR("dryRun")))
        convert_note(draft, expression->span,
                     "`request` now has its subresource and dryRun, which Kyverno hides");
}

static void note_version_globs(ConvertDraft *draft, const LegacyFilter *filter) {
    for (size_t i = 0; i < filter->kinds.len; i++) {
        KindPattern pattern = filter->kinds.items[i];
        if (!is_literal_or_any(pattern.version))
            convert_note(draft, node_path(filter->written, "resources.kinds").key_span,
                         "a write of a %.*s is no longer matched unless its own version fits %.*s",
                         STR_ARG(pattern.kind), STR_ARG(pattern.version));
    }
}

static void note_changes(ConvertDraft *draft, const LegacyRule *rule) {
    const Policy *policy = draft->policy;
    for (size_t i = 0; i < rule->match.filters.len; i++)
        note_version_globs(draft, &rule->match.filters.items[i]);
    for (size_t i = rule->spec->webhook_condition_count; i < policy->conditions.len; i++)
        note_hidden_fields(draft, &policy->conditions.items[i].expression);
    for (size_t i = 0; i < policy->variables.len; i++)
        note_hidden_fields(draft, &policy->variables.items[i].expression);
    for (size_t i = 0; i < policy->validations.len; i++)
        note_hidden_fields(draft, &policy->validations.items[i].expression);
    if (!policy->fails_closed && rule->spec->webhook_condition_count > 0)
        convert_note(draft, policy->conditions.items[0].expression.span,
                     "a matchCondition that fails to evaluate now counts as a violation");
}

bool legacy_convert(ConvertDraft *draft) {
    const LegacyRule *rule = draft->policy->details;
    Arena *arena = draft->arena;
    Node spec = node_field(draft->policy->document, "spec");
    if (rule->spec->parts && value_item_count(value_field(spec.value, "rules")) > 1)
        return policy_unsupported(draft->diag, node_field(spec, "applyRules").span,
                                  "make the rules exclude each other, and remove applyRules",
                                  "one native policy cannot keep another from running");
    if (rule->actions.overrides.len + rule->spec->actions.overrides.len > MAX_OVERRIDES)
        return policy_unsupported(draft->diag, rule->written.span,
                                  "list the namespaces of one action in one override",
                                  "a rule has more than %d overrides", MAX_OVERRIDES);
    Term matches, is_excluded, is_enforced = enforced_term(arena, rule);
    if (!block_term(draft, &rule->match, !rules_are_exact(arena, &rule->match), &matches) ||
        !block_term(draft, &rule->exclude, true, &is_excluded))
        return false;
    convert_require(draft, "match", matches);
    convert_require(draft, "exclude", term_not(arena, is_excluded));
    // An expression that fails to evaluate is a violation, whatever the failurePolicy.
    draft->fails_closed = true;
    draft->stops_at_first_failure = true;
    note_changes(draft, rule);
    return emit_variant(draft, true, is_enforced) &&
           emit_variant(draft, false, term_not(arena, is_enforced));
}

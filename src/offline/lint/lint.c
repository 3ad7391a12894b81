#include "k8s/object.h"
#include "offline/lint/expressions.h"
#include "offline/lint/rules.h"
#include "policy/dialect/dialect.h"

static bool is_declared_known(const Policy *policy, Str name) {
    Str rest = value_str(object_annotation(policy->document.value, LINT_KNOWN_FIELDS));
    for (Str known; str_next_part(&rest, ',', &known);)
        if (str_eq(str_trim(known), name))
            return true;
    return false;
}

// Whether an earlier warning is at this place, which is noted for the later ones.
static bool note_place(LintPolicy *lint, Span span) {
    Value place = value_address(span.source ? span.source->text.ptr + span.start : NULL);
    bool is_known = value_exists(map_find(lint->places, place));
    map_put(lint->places, place, value_null());
    return is_known;
}

// Warns only once about an expression such as `has(a.typo) && a.typo == 1`.
void lint_warn(const LintExpression *walk, Diag *warning, Str written) {
    LintPolicy *lint = walk->lint;
    Value key = value_string(
        str_format(lint->arena, "%p %s", (const void *)walk->expression, warning->message));
    if (value_exists(map_find(&lint->warned, key)))
        return;
    map_put(&lint->warned, key, value_null());
    warning->span = expression_locate(walk->expression, written);
    // A copy for workloads would repeat the mistakes of its original.
    if (note_place(lint, warning->span) && lint->policy->is_copy)
        return;
    if (lint->policy->is_copy)
        diag_set(warning, warning->span, "in the copy for workloads (autogen): %s",
                 warning->message);
    (void)VEC_PUSH(lint->arena, lint->warnings, *warning);
}

TypeUnion lint_field(const LintExpression *walk, TypeUnion holder, Str name, Str written) {
    Arena *arena = walk->lint->arena;
    TypeUnion field = type_union_field(arena, holder, name);
    if (field.count > 0 || holder.count == 0)
        return field;
    if (!is_declared_known(walk->lint->policy, name)) {
        Diag warning = {0};
        diag_set_fix(&warning,
                     "if it exists in your cluster, name it in the policy's annotation %s",
                     LINT_KNOWN_FIELDS);
        type_union_describe_missing(arena, holder, name, &warning);
        if (walk->lint->policy->is_copy)
            diag_set_fix(&warning, "autogen does not point this at the Pod template: write it in "
                                   "another way, or turn autogen off");
        lint_warn(walk, &warning, written);
    }
    return type_union_unknown();
}

static void find_input_types(LintPolicy *lint) {
    const Policy *policy = lint->policy;
    for (ExpressionInput input = INPUT_OBJECT; input < INPUT_COUNT; input++)
        lint->inputs[input] = type_union_unknown();
    // Such a policy may be for other objects than those that its rules match.
    if (!(policy->kind == POLICY_MUTATING && policy->skips_admission))
        lint->inputs[INPUT_OBJECT] = lint_rules_types(lint->arena, lint->view, policy->match.rules,
                                                      policy->type->dialect->match != NULL);
    lint->inputs[INPUT_OLD_OBJECT] = lint->inputs[INPUT_OBJECT];
    lint->inputs[INPUT_NAMESPACE_OBJECT] = lint_kind_types(lint->arena, lint->view, NAMESPACE_KIND);
    if (policy->param_kind.kind.len > 0)
        lint->inputs[INPUT_PARAMS] = lint_kind_types(lint->arena, lint->view, policy->param_kind);
}

static void check_named(LintPolicy *lint, const NamedExpressionVec *list) {
    for (size_t i = 0; i < list->len; i++)
        lint_reads(lint, &list->items[i].expression);
}

static void check_expressions(LintPolicy *lint) {
    const Policy *policy = lint->policy;
    bool reads_variables = policy->environment->conditions_read_variables;
    if (!reads_variables)
        check_named(lint, &policy->conditions);
    // A variable that redefines an earlier one can read the variables declared in between.
    for (size_t i = 0; i < policy->variables.len; i++)
        lint->variables[i] = type_union_unknown();
    for (size_t i = 0; i < policy->variables.len; i++)
        lint->variables[i] = lint_reads(lint, &policy->variables.items[i].expression);
    if (reads_variables)
        check_named(lint, &policy->conditions);
    for (size_t i = 0; i < policy->validations.len; i++) {
        lint_reads(lint, &policy->validations.items[i].expression);
        lint_reads(lint, &policy->validations.items[i].message_expression);
    }
    for (size_t i = 0; i < policy->generations.len; i++)
        lint_reads(lint, &policy->generations.items[i]);
    check_named(lint, &policy->audit_annotations);
    for (size_t i = 0; i < policy->mutations.len; i++) {
        const Expression *expression = &policy->mutations.items[i].expression;
        lint_reads(lint, expression);
        if (!policy->mutations.items[i].is_json_patch)
            lint_writes(&(LintExpression){lint, expression}, cel_program_tree(expression->program),
                        lint->inputs[INPUT_OBJECT]);
    }
}

bool lint_policy(Arena *arena, const Policy *policy, const ClusterView *view, MapBuilder *places,
                 DiagVec *warnings) {
    LintPolicy lint = {arena,
                       policy,
                       view,
                       .variables = ARENA_NEW(arena, TypeUnion, policy->variables.len),
                       .warnings = warnings,
                       .places = places,
                       .warned = {.arena = arena}};
    if (!lint.variables)
        return false;
    if (!policy->is_copy)
        lint_rules(arena, view, node_path(policy->document, "spec.matchConstraints"), warnings);
    find_input_types(&lint);
    check_expressions(&lint);
    for (size_t i = 0; i < policy->binding_count; i++)
        lint_rules(arena, view, node_path(policy->bindings[i].document, "spec.matchResources"),
                   warnings);
    return !arena->exhausted;
}

// Turns a draft into a native policy and its binding.
#include "policy/convert/internal.h"

#include "data/documents.h"
#include "data/yaml.h"
#include "policy/dialect/native/native.h"

#include <limits.h>
#include <stdio.h>

#define ORIGIN_ANNOTATION "usher.internal/converted-from"

// ---- What hooks call ----

ConvertDraft convert_draft_start(Converter *converter, BoundPolicy bound,
                                 ConvertedPolicyVec *results, Diag *diag) {
    const Policy *policy = bound.policy;
    const PolicyBinding *binding = bound.binding;
    return (ConvertDraft){
        .converter = converter,
        .arena = converter->arena,
        .diag = diag,
        .policy = policy,
        .binding = binding,
        .results = results,
        .name = str_format(converter->arena, "%.*s.%.*s", STR_ARG(policy->name),
                           STR_ARG(binding->name)),
        .match = policy->match,
        .binding_match = binding->match,
        .written_conditions = policy->conditions,
        .param_ref = binding->param_ref,
        .actions = binding->actions,
        .fails_closed = policy->fails_closed,
    };
}

void convert_note(ConvertDraft *draft, Span span, const char *format, ...) {
    Diag note = {span.source ? span : node_path(draft->binding->document, "metadata.name").span};
    va_list args;
    va_start(args, format);
    vsnprintf(note.message, sizeof note.message, format, args);
    va_end(args);
    translate_add_note(draft->arena, &draft->notes, &note);
}

void convert_note_general(ConvertDraft *draft, const char *text) {
    (void)VEC_PUSH(draft->arena, &draft->general, str_from(text));
}

void convert_require(ConvertDraft *draft, const char *name, Term term) {
    ConvertCondition condition = {str_from(name), term};
    condition.needs_namespace = str_contains(term, STR("namespaceObject."));
    if (!str_eq(term, TERM_TRUE))
        (void)VEC_PUSH(draft->arena, &draft->conditions, condition);
}

// ---- Conditions and variables ----

bool convert_condition(Translator *translator, const NamedExpression *written,
                       ConvertCondition *out) {
    Translation result;
    if (!translate(translator, ROLE_CONDITION, &written->expression, &result))
        return false;
    *out = (ConvertCondition){
        .name = written->name,
        .text = result.text,
        .tree = result.tree,
        .may_fail = !expression_is_infallible(result.text),
        .needs_namespace = result.reads & 1u << INPUT_NAMESPACE_OBJECT,
        .reads_object = result.reads & 1u << INPUT_OBJECT,
    };
    return true;
}

static bool add_written_conditions(ConvertDraft *draft, Translator *translator) {
    for (size_t i = 0; i < draft->written_conditions.len; i++) {
        ConvertCondition condition;
        if (!convert_condition(translator, &draft->written_conditions.items[i], &condition))
            return false;
        (void)VEC_PUSH(draft->arena, &draft->conditions, condition);
    }
    return true;
}

static Value named_expression(Arena *arena, Str name, Str text) {
    return MAP_OF(arena, FIELD("name", value_string(name)),
                  FIELD("expression", value_string(text)));
}

// An exception that applies hides the errors of conditions, and so does a condition that is false.
// A matchCondition would report its error before a validation or mutation could test either.
static bool defers_errors(const ConvertDraft *draft, bool has_excuse) {
    for (size_t i = 0; i < draft->conditions.len; i++)
        if (draft->conditions.items[i].needs_namespace)
            return true;
    return has_excuse;
}

// Whether each validation or mutation must test the condition itself. One that reads `object` would
// then see the changes of earlier mutations, so it stays a matchCondition if it can.
static bool decide_on_guard(ConvertDraft *draft, const ConvertCondition *condition, bool defers) {
    bool is_wanted = condition->needs_namespace || (defers && condition->may_fail);
    if (!is_wanted || !condition->reads_object || draft->policy->mutations.len <= 1)
        return is_wanted;
    if (condition->needs_namespace)
        convert_note(draft, NO_SPAN,
                     "the condition '%.*s' reads namespaceObject, so it is now tested before "
                     "each mutation, and sees the earlier ones' changes",
                     STR_ARG(condition->name));
    else if (draft->fails_closed)
        convert_note(draft, NO_SPAN,
                     "an error in the condition '%.*s' now denies the request even if a "
                     "condition that reads namespaceObject is false",
                     STR_ARG(condition->name));
    return condition->needs_namespace;
}

// Sets *guard to the conditions that each validation or mutation must test itself.
static Value write_conditions(ConvertDraft *draft, bool has_excuse, Term *guard) {
    Arena *arena = draft->arena;
    bool defers = defers_errors(draft, has_excuse);
    ListBuilder list = {.arena = arena};
    MapBuilder names = {.arena = arena};
    StrVec guards = {0}, surplus = {0};
    for (size_t i = 0; i < draft->conditions.len; i++) {
        const ConvertCondition *condition = &draft->conditions.items[i];
        bool is_guard = decide_on_guard(draft, condition, defers);
        if (is_guard || list.len + 1 == NATIVE_MAX_CONDITIONS)
            (void)VEC_PUSH(arena, is_guard ? &guards : &surplus, condition->text);
        else
            list_add(&list, named_expression(arena, convert_condition_name(&names, condition->name),
                                             condition->text));
    }
    if (surplus.len > 0)
        list_add(&list, named_expression(arena, convert_condition_name(&names, STR("others")),
                                         term_all(arena, &surplus)));
    *guard = term_all(arena, &guards);
    return value_unless_empty(list_finish(&list));
}

// Returns what stands for `term` from now on.
static Term add_variable(const ConvertDraft *draft, ListBuilder *variables, Str name, Term term) {
    if (str_eq(term, TERM_TRUE) || str_eq(term, TERM_FALSE))
        return term;
    while (value_exists(value_get(draft->policy->variable_slots, name)) && !draft->arena->exhausted)
        name = str_concat(draft->arena, name, STR("2"));
    list_add(variables, named_expression(draft->arena, name, term));
    return str_concat(draft->arena, STR("variables."), name);
}

// ---- The policy ----

static void choose_failure_policy(ConvertDraft *draft, bool has_excuse) {
    if (draft->fails_closed || draft->policy->kind != POLICY_VALIDATING)
        return;
    bool conditions_may_fail = false;
    for (size_t i = 0; i < draft->conditions.len; i++)
        conditions_may_fail |= draft->conditions.items[i].may_fail;
    bool is_same = draft->counts_validation_errors && !conditions_may_fail;
    draft->fails_closed = is_same || has_excuse;
    if (!is_same && has_excuse)
        convert_note(draft, NO_SPAN,
                     "the failurePolicy becomes Fail, because under Ignore an exception that fails "
                     "to evaluate would excuse the request");
    else if (!is_same && draft->counts_validation_errors)
        convert_note(draft, NO_SPAN,
                     "under `failurePolicy: Ignore` a validation that fails to evaluate now admits "
                     "the request, where it counted as a violation");
}

static Value param_kind_of(Arena *arena, Gvk kind) {
    if (kind.kind.len == 0)
        return NO_VALUE;
    return MAP_OF(arena, FIELD("apiVersion", value_string(gvk_api_version(arena, kind))),
                  FIELD("kind", value_string(kind.kind)));
}

static bool write_spec(ConvertDraft *draft, Value constraints, Value *out) {
    Arena *arena = draft->arena;
    const Policy *policy = draft->policy;
    bool mutates = policy->kind == POLICY_MUTATING;
    Translator translator = {.arena = arena,
                             .policy = policy,
                             .release = draft->converter->options->policy.release,
                             .notes = &draft->notes,
                             .diag = draft->diag,
                             .fixed_variables = draft->fixed_variables,
                             .fixed_params = draft->fixed_params};
    Term excused = convert_exceptions(draft, &translator), guard;
    bool has_excuse = !str_eq(excused, TERM_FALSE);
    if (!translate_variables(&translator) || !add_written_conditions(draft, &translator))
        return false;
    choose_failure_policy(draft, has_excuse);
    Value conditions = write_conditions(draft, has_excuse, &guard), rules;
    ListBuilder variables = {.arena = arena};
    for (size_t i = 0; i < translator.variables.len; i++)
        list_add(&variables, named_expression(arena, policy->variables.items[i].name,
                                              translator.variables.items[i].text));
    excused = add_variable(draft, &variables, STR("excepted"), excused);
    guard = add_variable(draft, &variables, STR("applies"), guard);
    if (mutates ? !convert_mutations(draft, &translator, guard, &rules)
                : !convert_validations(draft, &translator, guard, excused, &rules))
        return false;
    const char *reinvocation = !mutates ? NULL : draft->reinvoked ? "IfNeeded" : "Never";
    *out =
        MAP_OF(arena, FIELD("failurePolicy", value_cstr(draft->fails_closed ? "Fail" : "Ignore")),
               FIELD("reinvocationPolicy", value_string_or_absent(str_from(reinvocation))),
               FIELD("paramKind", param_kind_of(arena, policy->param_kind)),
               FIELD("matchConstraints", constraints), FIELD("matchConditions", conditions),
               FIELD("variables", value_unless_empty(list_finish(&variables))),
               FIELD(mutates ? "mutations" : "validations", rules));
    return true;
}

// ---- The binding ----

// The API server refuses Warn beside Deny, and a denial tells the user anyway.
static Value actions_of(Arena *arena, unsigned actions) {
    return value_unless_empty(LIST_OF(arena,
                                      actions & ACTION_DENY   ? value_cstr("Deny")
                                      : actions & ACTION_WARN ? value_cstr("Warn")
                                                              : NO_VALUE,
                                      actions & ACTION_AUDIT ? value_cstr("Audit") : NO_VALUE));
}

static Value param_ref_of(Arena *arena, const PolicyParamRef *ref) {
    if (!ref->given)
        return NO_VALUE;
    return MAP_OF(
        arena, FIELD("name", value_string_or_absent(ref->name)),
        FIELD("namespace", value_string_or_absent(ref->namespace_name)),
        FIELD("selector", ref->name.len ? NO_VALUE : ref->selector),
        FIELD("parameterNotFoundAction", value_cstr(ref->deny_if_missing ? "Deny" : "Allow")));
}

static Value binding_spec(ConvertDraft *draft, Str name) {
    Arena *arena = draft->arena;
    return MAP_OF(arena, FIELD("policyName", value_string(name)),
                  FIELD("validationActions", actions_of(arena, draft->actions)),
                  FIELD("paramRef", param_ref_of(arena, &draft->param_ref)),
                  FIELD("matchResources", convert_match_resources(draft)));
}

// ---- The documents ----

static const char *api_version_of(const ConvertDraft *draft) {
    int release = draft->converter->options->policy.release;
    return native_api_version(draft->policy->kind, release ? release : INT_MAX);
}

static Value document_of(const ConvertDraft *draft, bool is_binding, Str name, Value spec) {
    Arena *arena = draft->arena;
    PolicyKind kind = draft->policy->kind;
    Value source = draft->binding->document.value;
    Str origin = str_format(arena, "%.*s/%.*s", STR_ARG(value_text(source, "kind")),
                            STR_ARG(policy_document_name(arena, source)));
    Value metadata =
        MAP_OF(arena, FIELD("name", value_string(name)),
               FIELD("annotations", MAP_OF(arena, FIELD(ORIGIN_ANNOTATION, value_string(origin)))));
    return MAP_OF(
        arena, FIELD("apiVersion", value_cstr(api_version_of(draft))),
        FIELD("kind", value_cstr(policy_document_type(&native_dialect, kind, is_binding)->name)),
        FIELD("metadata", metadata), FIELD("spec", spec));
}

// Loads the text that will be printed, so that nothing is printed which the native reader refuses.
static bool verify(const ConvertDraft *draft, Str yaml) {
    Arena scratch = arena_make(arena_available(draft->arena));
    PolicyOptions options = {.release = draft->converter->options->policy.release};
    NodeVec documents = {0};
    DiagVec warnings = {0};
    const PolicySet *set;
    Diag *diag = draft->diag;
    bool loads = documents_read(&scratch, STR("<output>"), yaml, 0, &documents, diag) &&
                 policy_set_load(&scratch, &documents, &options, &set, &warnings, diag);
    if (!loads)
        diag_set(diag, NO_SPAN, "the API server would refuse its native form: %s", diag->message);
    // A lack of memory is no fault of the policy.
    draft->arena->exhausted |= scratch.exhausted;
    arena_free(&scratch);
    return loads;
}

static void note_what_is_lost(ConvertDraft *draft) {
    if (draft->policy->audit_annotations.len > 0)
        convert_note(draft, draft->policy->audit_annotations.items[0].expression.span,
                     "its auditAnnotations are left out, because the API server has no reports to "
                     "put them in, and denies the request if one fails");
    if (draft->policy->namespace_name.len > 0)
        convert_note_general(draft,
                             "A namespaced policy becomes a cluster-scoped one that is bound to "
                             "its namespace, so a tenant can no longer edit it");
    if (draft->actions & ACTION_AUDIT)
        convert_note_general(draft, "The action Audit only writes a request's first violation to "
                                    "the API server's audit log");
    if (draft->policy->kind == POLICY_MUTATING && !draft->converter->options->policy.release)
        convert_note_general(draft, "MutatingAdmissionPolicy is in v1 from Kubernetes 1.36. For an "
                                    "older cluster, give --kubernetes-version");
    if (!str_has_suffix(str_from(api_version_of(draft)), STR("/v1")))
        convert_note_general(draft, "An alpha or beta apiVersion is served only if the API server "
                                    "has it in --runtime-config, and has the kind's feature gate");
    convert_note_general(draft, "Only requests are judged: nothing scans stored objects or writes "
                                "reports");
    convert_note_general(draft, "Denials and warnings start with the API server's own words, and "
                                "name the native policy");
}

static bool refuse_unmatched(const ConvertDraft *draft) {
    if (draft->converter->options->applies_engine_exclusions)
        diag_set_fix(draft->diag,
                     "if your installation of %s does show it these requests, give "
                     "--ignore-engine-exclusions",
                     draft->policy->type->dialect->engine);
    return diag_fail(draft->diag, NO_SPAN, "none of its rules matches a request that it would see");
}

ConvertDraft convert_draft_copy(const ConvertDraft *draft) {
    ConvertDraft copy = *draft;
    copy.conditions = (ConvertConditionVec){0};
    copy.notes = (DiagVec){0};
    copy.general = (StrVec){0};
    for (size_t i = 0; i < draft->conditions.len; i++)
        (void)VEC_PUSH(draft->arena, &copy.conditions, draft->conditions.items[i]);
    for (size_t i = 0; i < draft->notes.len; i++)
        (void)VEC_PUSH(draft->arena, &copy.notes, draft->notes.items[i]);
    for (size_t i = 0; i < draft->general.len; i++)
        (void)VEC_PUSH(draft->arena, &copy.general, draft->general.items[i]);
    return copy;
}

// The API server ignores the annotation for warn mode, so the binding's actions have to say it.
static bool keep_warn_mode(ConvertDraft *draft) {
    if (draft->policy->kind == POLICY_MUTATING)
        return policy_unsupported(draft->diag, NO_SPAN, "convert it once it is enforced",
                                  "it is in warn mode, and the API server has no such mode for a "
                                  "mutation");
    if (draft->actions & ACTION_DENY) {
        draft->actions = (draft->actions & ACTION_AUDIT) | ACTION_WARN;
        convert_note(draft, NO_SPAN,
                     "it is in warn mode, so its binding has Warn in place of Deny");
    }
    if (draft->policy->param_kind.kind.len > 0) {
        draft->param_ref.deny_if_missing = false;
        convert_note(draft, NO_SPAN,
                     "missing params give no warning, and under failurePolicy Fail the API server "
                     "denies the request if it cannot look them up");
    }
    return true;
}

bool convert_emit(ConvertDraft *draft) {
    Arena *arena = draft->arena;
    if (draft->binding->warn_only && !keep_warn_mode(draft))
        return false;
    note_what_is_lost(draft);
    Value constraints = convert_match_constraints(draft), spec;
    if (!value_exists(constraints))
        return draft->policy->is_copy || refuse_unmatched(draft);
    if (!write_spec(draft, constraints, &spec))
        return false;
    Str name = convert_object_name(&draft->converter->names, draft->name);
    Value binding = document_of(draft, true, name, binding_spec(draft, name));
    Buf yaml = buf_in(arena);
    yaml_write(&yaml, document_of(draft, false, name, spec));
    buf_add_cstr(&yaml, "---\n");
    yaml_write(&yaml, export_narrow_binding(arena, &draft->converter->selectors, binding));
    ConvertedPolicy result = {buf_str(&yaml), draft->notes, draft->general};
    return verify(draft, result.yaml) &&
           (VEC_PUSH(arena, draft->results, result) || diag_no_memory(draft->diag));
}

#include "policy/dialect/native/read.h"

#include "base/utf8.h"
#include "data/build.h"
#include "policy/dialect/common_schemas.h"

#define GROUP "admissionregistration.k8s.io"

// ---- Kinds and versions ----

// The minor releases that serve a version; `until` is 0 if the newest does.
typedef struct {
    int since, until;
} Served;

static const char *const api_versions[] = {GROUP "/v1", GROUP "/v1beta1", GROUP "/v1alpha1", NULL};
static const Served validating_served[] = {{30}, {28, 33}, {26, 31}};
static const Served mutating_served[] = {{36}, {34}, {32}};

static const char *const kind_names[] = {
    "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding", NULL};

// In the order of the names.
static const struct {
    const DocSchema *schema;
    bool mutating, is_binding;
} kinds[] = {
    {&native_validating_policy},
    {&native_validating_binding, .is_binding = true},
    {&native_mutating_policy, .mutating = true},
    {&native_mutating_binding, .mutating = true, .is_binding = true},
};

// The place of the closing NULL if `name` is not there.
static size_t place_in(const char *const *names, Str name) {
    size_t at = 0;
    while (names[at] && !str_is(name, names[at]))
        at++;
    return at;
}

// A document with only its kind or only its group right counts, so that the slip is reported.
bool policy_is_document(Value document) {
    Gvk gvk = gvk_of(document);
    return kind_names[place_in(kind_names, gvk.kind)] ||
           (str_is(gvk.group, GROUP) && !str_contains(gvk.kind, STR("WebhookConfiguration")));
}

static bool is_served(Served served, int release) {
    return release >= served.since && (!served.until || release <= served.until);
}

static bool check_version(Node document, bool mutating, int release, Diag *diag) {
    Node version = node_field(document, "apiVersion");
    if (!doc_check_choice(version, STR("apiVersion"), api_versions, diag))
        return false;
    const Served *served = mutating ? mutating_served : validating_served;
    if (!release || is_served(served[place_in(api_versions, value_str(version.value))], release))
        return true;
    size_t best = 0;
    while (api_versions[best] && !is_served(served[best], release))
        best++;
    if (api_versions[best])
        diag_set_fix(diag, "use %s", api_versions[best]);
    else
        diag_set_fix(diag, "it has no such kind, so only usher can run this: name no release");
    return diag_fail(diag, version.span, "Kubernetes 1.%d does not serve %.*s in %.*s", release,
                     STR_ARG(value_text(document.value, "kind")),
                     STR_ARG(value_str(version.value)));
}

bool policy_warn(PolicyReader *reader, const Diag *warning) {
    return VEC_PUSH(reader->arena, reader->warnings, *warning) || diag_no_memory(reader->diag);
}

// ---- Policies ----

static bool read_named(ExpressionCompiler *compiler, Node list, ExpressionRole role,
                       NamedExpressionVec *out, Diag *diag) {
    bool is_audit = role == ROLE_AUDIT_VALUE;
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node item = node_at(list, i);
        NamedExpression named = {value_text(item.value, is_audit ? "key" : "name")};
        Node text = node_field(item, is_audit ? "valueExpression" : "expression");
        if (!expression_compile(compiler, role, text, &named.expression, diag))
            return false;
        if (!VEC_PUSH(compiler->arena, out, named))
            return diag_no_memory(diag);
    }
    return true;
}

// The API server reads `__x__` in a variable's name as an escape, and then finds no such variable.
static bool looks_escaped(Str name) {
    for (size_t at; (at = str_find(name, STR("__"))) != STR_NPOS; name = str_skip(name, at + 1)) {
        Str rest = str_skip(name, at + 2);
        size_t end = str_find_char(rest, '_');
        if (end > 0 && end != STR_NPOS && str_has_prefix(str_skip(rest, end), STR("__")))
            return true;
    }
    return false;
}

static bool warn_of_variable(PolicyReader *reader, Node name, const char *problem) {
    Diag warning = {0};
    diag_set(&warning, name.span, "the variable '%.*s' %s", STR_ARG(value_str(name.value)),
             problem);
    diag_set_fix(&warning, "rename it");
    return policy_warn(reader, &warning);
}

static bool read_variable(PolicyReader *reader, ExpressionCompiler *compiler, Node item,
                          MapBuilder *slots, Policy *policy) {
    Node name = node_field(item, "name");
    NamedExpression variable = {value_str(name.value)};
    if (!expression_compile(compiler, ROLE_VARIABLE, node_field(item, "expression"),
                            &variable.expression, reader->diag))
        return false;
    Value earlier = map_find(slots, name.value);
    size_t slot = value_exists(earlier) ? (size_t)earlier.integer : policy->variables.len;
    if (!expression_declare_variable(compiler, slot, variable.name, &variable.expression))
        return diag_no_memory(reader->diag);
    if (slot < policy->variables.len) {
        policy->variables.items[slot] = variable;
        return warn_of_variable(reader, name, "replaces an earlier one, in every expression");
    }
    if (!VEC_PUSH(reader->arena, &policy->variables, variable))
        return diag_no_memory(reader->diag);
    if (looks_escaped(variable.name))
        return warn_of_variable(reader, name, "cannot be read, as its '__' is taken for an escape");
    map_put(slots, name.value, value_int((int64_t)slot));
    return true;
}

static bool read_variables(PolicyReader *reader, ExpressionCompiler *compiler, Node list,
                           Policy *policy) {
    MapBuilder slots = {.arena = reader->arena};
    for (size_t i = 0; i < value_item_count(list.value); i++)
        if (!read_variable(reader, compiler, node_at(list, i), &slots, policy))
            return false;
    policy->variable_slots = map_finish(&slots);
    return true;
}

static bool read_validation(ExpressionCompiler *compiler, Node item, PolicyValidation *out,
                            Diag *diag) {
    Node message_expression = node_field(item, "messageExpression");
    if (!expression_compile(compiler, ROLE_VALIDATION, node_field(item, "expression"),
                            &out->expression, diag))
        return false;
    if (value_str(message_expression.value).len > 0 &&
        !expression_compile(compiler, ROLE_MESSAGE, message_expression, &out->message_expression,
                            diag))
        return false;
    out->message = utf8_trim(value_text(item.value, "message"));
    if (out->message.len == 0)
        out->message = str_concat(compiler->arena, STR("failed expression: "),
                                  utf8_trim(out->expression.text));
    Str reason = value_text(item.value, "reason");
    out->reason = reason.len ? reason : STR("Invalid");
    out->code = str_is(reason, "Forbidden")               ? 403
                : str_is(reason, "RequestEntityTooLarge") ? 413
                                                          : 422;
    return true;
}

static bool read_validations(ExpressionCompiler *compiler, Node list, Policy *policy, Diag *diag) {
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        PolicyValidation validation = {0};
        if (!read_validation(compiler, node_at(list, i), &validation, diag))
            return false;
        policy->has_message_expressions |= validation.message_expression.program != NULL;
        if (!VEC_PUSH(compiler->arena, &policy->validations, validation))
            return diag_no_memory(diag);
    }
    return true;
}

static bool read_mutations(ExpressionCompiler *compiler, Node list, Policy *policy, Diag *diag) {
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node item = node_at(list, i);
        bool is_patch = str_is(value_text(item.value, "patchType"), "JSONPatch");
        PolicyMutation mutation = {is_patch};
        Node text =
            node_path(item, is_patch ? "jsonPatch.expression" : "applyConfiguration.expression");
        if (!expression_compile(compiler, is_patch ? ROLE_JSON_PATCH : ROLE_APPLY_CONFIGURATION,
                                text, &mutation.expression, diag))
            return false;
        if (!VEC_PUSH(compiler->arena, &policy->mutations, mutation))
            return diag_no_memory(diag);
    }
    return true;
}

static bool read_policy(PolicyReader *reader, Node document, bool mutating) {
    Node spec = node_field(document, "spec");
    Diag *diag = reader->diag;
    Policy policy = {
        .document = document,
        .name = value_text(document.value, "metadata.name"),
        .mutating = mutating,
        .fails_closed = !str_is(value_text(spec.value, "failurePolicy"), "Ignore"),
        .reinvoked = str_is(value_text(spec.value, "reinvocationPolicy"), "IfNeeded"),
        .param_kind = gvk_of(value_field(spec.value, "paramKind")),
    };
    ExpressionCompiler compiler = {reader->arena, reader->release, policy.param_kind.kind.len > 0};
    if (!read_named(&compiler, node_field(spec, "matchConditions"), ROLE_CONDITION,
                    &policy.conditions, diag) ||
        !read_variables(reader, &compiler, node_field(spec, "variables"), &policy) ||
        !read_validations(&compiler, node_field(spec, "validations"), &policy, diag) ||
        !read_named(&compiler, node_field(spec, "auditAnnotations"), ROLE_AUDIT_VALUE,
                    &policy.audit_annotations, diag) ||
        !read_mutations(&compiler, node_field(spec, "mutations"), &policy, diag))
        return false;
    policy.reads = compiler.reads;
    policy.lookups = compiler.lookups;
    policy.extension = compiler.extension;
    Value constraints = value_field(spec.value, "matchConstraints");
    return (match_read_resources(reader->arena, constraints, &policy.match) &&
            VEC_PUSH(reader->arena, &reader->policies, policy)) ||
           diag_no_memory(diag);
}

// ---- Bindings ----

static bool read_param_ref(Node document, PolicyParamRef *out, Diag *diag) {
    Node ref = node_path(document, "spec.paramRef");
    Str action = value_text(ref.value, "parameterNotFoundAction");
    *out = (PolicyParamRef){
        .given = value_is_set(ref.value),
        .name = value_text(ref.value, "name"),
        .namespace_name = value_text(ref.value, "namespace"),
        .selector = value_field(ref.value, "selector"),
        .deny_if_missing = !str_is(action, "Allow"),
    };
    if (!out->given || action.len > 0 || str_is(gvk_of(document.value).version, "v1alpha1"))
        return true;
    diag_set_fix(diag, "for example `parameterNotFoundAction: Deny`");
    return diag_fail(diag, ref.key_span, "spec.paramRef.parameterNotFoundAction is required");
}

// Before there were actions, every binding denied.
static unsigned read_actions(Value list) {
    unsigned actions = 0;
    for (size_t i = 0; i < value_item_count(list); i++) {
        Str name = value_str(list.items[i]);
        actions |= str_is(name, "Deny")   ? ACTION_DENY
                   : str_is(name, "Warn") ? ACTION_WARN
                                          : ACTION_AUDIT;
    }
    return actions ? actions : ACTION_DENY;
}

static bool read_binding(PolicyReader *reader, Node document, bool mutating) {
    Value spec = value_field(document.value, "spec");
    PolicyBinding binding = {
        .document = document,
        .name = value_text(document.value, "metadata.name"),
        .policy_name = value_text(spec, "policyName"),
        .mutating = mutating,
        .actions = mutating ? 0 : read_actions(value_field(spec, "validationActions")),
    };
    if (!read_param_ref(document, &binding.param_ref, reader->diag))
        return false;
    return (match_read_resources(reader->arena, value_field(spec, "matchResources"),
                                 &binding.match) &&
            VEC_PUSH(reader->arena, &reader->bindings, binding)) ||
           diag_no_memory(reader->diag);
}

bool policy_read_document(PolicyReader *reader, Node document) {
    Node kind = node_field(document, "kind");
    if (!doc_check_choice(kind, STR("kind"), kind_names, reader->diag))
        return false;
    size_t at = place_in(kind_names, value_str(kind.value));
    if (!check_version(document, kinds[at].mutating, reader->release, reader->diag) ||
        !doc_schema_check(reader->arena, kinds[at].schema, document, reader->release,
                          reader->warnings, reader->diag))
        return false;
    return kinds[at].is_binding ? read_binding(reader, document, kinds[at].mutating)
                                : read_policy(reader, document, kinds[at].mutating);
}

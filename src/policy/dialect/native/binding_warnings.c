// Warns of policies and bindings that the API server accepts, but that do not do what they seem to.
#include "policy/dialect/native/internal.h"

#include "base/suggest.h"
#include "data/scalar/names.h"

static bool warn_of_stray_binding(PolicyReader *reader, const PolicyBinding *binding) {
    Diag warning = {0};
    Suggestion nearest = {.wrong = binding->policy_name};
    for (size_t i = 0; i < reader->policies.len; i++)
        if (reader->policies.items[i].kind == binding->kind &&
            reader->policies.items[i].type->dialect == &native_dialect)
            suggest_offer(&nearest, reader->policies.items[i].name);
    suggest_as_fix(&nearest, &warning);
    diag_set(&warning, node_path(binding->document, "spec.policyName").span,
             "the binding '%.*s' does nothing: there is no %s '%.*s'", STR_ARG(binding->name),
             policy_document_type(binding->type->dialect, binding->kind, false)->name,
             STR_ARG(binding->policy_name));
    return policy_warn(reader, &warning);
}

static bool warn_of_unbound_policy(PolicyReader *reader, const Policy *policy) {
    Diag warning = {0};
    diag_set(&warning, node_path(policy->document, "metadata.name").span,
             "the policy '%.*s' has no binding, so it does nothing", STR_ARG(policy->name));
    diag_set_fix(&warning, "add a %s with `policyName: %.*s`",
                 policy_document_type(policy->type->dialect, policy->kind, true)->name,
                 STR_ARG(policy->name));
    return policy_warn(reader, &warning);
}

static bool warn_of_unused_params(PolicyReader *reader, const PolicyBinding *binding) {
    return policy_warn_at(reader, node_path(binding->document, "spec.paramRef").key_span, "",
                          "paramRef is ignored: the policy '%.*s' has no paramKind",
                          STR_ARG(binding->policy_name));
}

// The API server accepts any text there too, and then finds no params.
static bool warn_of_param_namespace(PolicyReader *reader, const PolicyBinding *binding) {
    Str name = binding->param_ref.namespace_name;
    const char *problem = name.len > 0 ? names_problem(NAME_DNS_LABEL, name) : NULL;
    if (!problem)
        return true;
    return policy_warn_at(reader, node_path(binding->document, "spec.paramRef.namespace").span, "",
                          "no namespace can be named '%.*s', so paramRef finds nothing: %s",
                          STR_ARG(name), problem);
}

// The API server drops a warning that has a line break, and the default message quotes the
// expression, line breaks included.
static bool warn_of_lost_warnings(PolicyReader *reader, const Policy *policy) {
    for (size_t i = 0; i < policy->validations.len; i++) {
        const PolicyValidation *validation = &policy->validations.items[i];
        if (validation->message_expression.program || !str_contains(validation->message, STR("\n")))
            continue;
        if (!policy_warn_at(
                reader, validation->expression.span, "give it a message",
                "a Warn binding cannot report this validation: its expression has several lines"))
            return false;
    }
    return true;
}

bool native_check_bound(PolicyReader *reader, const Policy *policy) {
    if (policy->binding_count == 0)
        return warn_of_unbound_policy(reader, policy);
    unsigned actions = 0;
    for (size_t i = 0; i < policy->binding_count; i++) {
        const PolicyBinding *binding = &policy->bindings[i];
        actions |= binding->actions;
        if (binding->param_ref.given && policy->param_kind.kind.len == 0 &&
            !warn_of_unused_params(reader, binding))
            return false;
        if (!warn_of_param_namespace(reader, binding))
            return false;
    }
    return !(actions & ACTION_WARN) || warn_of_lost_warnings(reader, policy);
}

bool native_bind(PolicyReader *reader, PolicyBinding *binding, const Policy *policy) {
    return policy || warn_of_stray_binding(reader, binding);
}

// What `usher convert` must know of ValidatingPolicy and MutatingPolicy.
#include "policy/dialect/kyverno/internal.h"

#include "policy/convert/draft.h"

static void describe_validating(ConvertDraft *draft) {
    const Policy *policy = draft->policy;
    draft->default_message = kyverno_default_message;
    draft->stops_at_first_failure = true;
    draft->counts_validation_errors = true;
    draft->keeps_line_breaks = true;
    if (policy->has_message_expressions)
        convert_note_general(draft, "A messageExpression that fails, or gives more than one line "
                                    "or 5 KiB, is replaced by the `message`");
}

static bool describe_mutating(ConvertDraft *draft) {
    const Policy *policy = draft->policy;
    Node document = policy->document;
    Node as_apply = node_path(document, "spec.evaluation.useServerSideApply");
    for (size_t i = 0; value_is_true(as_apply.value) && i < policy->mutations.len; i++)
        if (!policy->mutations.items[i].is_json_patch)
            return policy_unsupported(draft->diag, as_apply.key_span,
                                      "set atomic lists, maps and structs with a JSONPatch, and "
                                      "remove useServerSideApply",
                                      "a native ApplyConfiguration cannot replace an atomic field");
    if (kyverno_is_enabled(document, "mutateExisting", false))
        convert_note(draft, node_path(document, "spec.evaluation.mutateExisting").key_span,
                     "stored objects are no longer mutated");
    // Kyverno only passes the field on to the native policies that it writes itself.
    Node reinvocation = node_path(document, "spec.reinvocationPolicy");
    draft->reinvoked = str_is(value_str(reinvocation.value), "IfNeeded");
    if (draft->reinvoked)
        convert_note(
            draft, reinvocation.span,
            "under `reinvocationPolicy: IfNeeded` the policy now runs twice for a request");
    return true;
}

bool kyverno_convert(ConvertDraft *draft) {
    convert_note_general(draft, "The API server limits the cost of each expression, and of all in "
                                "a policy, where Kyverno does not limit their sum");
    if (draft->policy->kind == POLICY_MUTATING)
        return describe_mutating(draft) && convert_emit(draft);
    describe_validating(draft);
    return convert_emit(draft);
}

// Results in Kyverno's words: the Status of a denial, and warnings.
#include "policy/dialect/kyverno/internal.h"

#include "k8s/object.h"

Str kyverno_word_configuration_error(Arena *arena, const MatchedBinding *matched, Str cause) {
    (void)matched;
    return str_concat(arena, STR("failed to execute matching: "), cause);
}

// Kyverno leaves out the namespace of a Namespaced policy.
static void add_result(Buf *out, const PolicyResult *result) {
    const char *lead = result->outcome == POLICY_OUTCOME_FAIL ? " failed: " : " error: ";
    if (result->source.policy->type->kind == POLICY_MUTATING)
        lead = result->cause == POLICY_ERROR_CONFIGURATION ? ": " : ": failed to evaluate policy: ";
    buf_printf(out, "Policy %.*s%s", STR_ARG(object_name(result->source.policy->document.value)),
               lead);
    buf_add(out, result->message);
}

void kyverno_word_denial(Arena *arena, const AdmissionRequest *request, const PolicyResult *first,
                         Verdict *verdict) {
    bool is_mutating = first->source.policy->type->kind == POLICY_MUTATING;
    Buf text = buf_in(arena);
    if (is_mutating)
        buf_printf(&text, "Resource: %.*s/%.*s, Kind: %.*s, Errors: [",
                   STR_ARG(request->namespace_name), STR_ARG(request->name),
                   STR_ARG(request->kind.kind));
    for (const PolicyResult *result = first; result;
         result = verdict_next_denial(verdict, result)) {
        if (result != first)
            buf_add_cstr(&text, is_mutating ? " " : "; ");
        add_result(&text, result);
    }
    buf_add_cstr(&text, is_mutating ? "]" : "");
    verdict->code = KYVERNO_DENIAL_CODE;
    verdict->denied_by = first->policy;
    verdict->message = buf_str(&text);
}

Str kyverno_word_warning(Arena *arena, const PolicyResult *result) {
    Buf text = buf_in(arena);
    add_result(&text, result);
    return policy_finish_warning(&text);
}

// Results in Gatekeeper's words: the Status of a denial, and warnings.
#include "policy/dialect/gatekeeper/internal.h"

Str gatekeeper_word_configuration_error(Arena *arena, const MatchedBinding *matched, Str cause) {
    (void)matched;
    return str_concat(arena, STR("unable to match constraints: "), cause);
}

static void add_constraint_name(Buf *out, const PolicyResult *result) {
    Str name = result->source.binding ? result->binding : result->policy;
    buf_printf(out, "[%.*s] ", STR_ARG(name));
}

void gatekeeper_word_denial(Arena *arena, const AdmissionRequest *request,
                            const PolicyResult *first, Verdict *verdict) {
    (void)request;
    verdict->denied_by = first->policy;
    Buf text = buf_in(arena);
    for (const PolicyResult *result = first; result;
         result = verdict_next_denial(verdict, result)) {
        buf_add_cstr(&text, result == first ? "" : "\n");
        add_constraint_name(&text, result);
        buf_add(&text, result->message);
    }
    verdict->code = 403;
    verdict->reason = STR("Forbidden");
    verdict->message = buf_str(&text);
}

Str gatekeeper_word_warning(Arena *arena, const PolicyResult *result) {
    Buf text = buf_in(arena);
    add_constraint_name(&text, result);
    buf_add(&text, result->message);
    return policy_finish_warning(&text);
}

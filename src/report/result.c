#include "report/result.h"

#include "install/installation.h"

bool result_is_matched(const PreviewResult *result) {
    return result->verdict.outcomes.len > 0 || !result->verdict.allowed ||
           (result->template && result_is_matched(result->template));
}

const char *result_exemption(const PreviewResult *result) {
    Str home = result->request.namespace_name;
    if (result->verdict.excluded)
        return "the namespace is excluded";
    if (str_is(home, "kube-system") || str_is(home, INSTALL_DEFAULT_NAMESPACE))
        return "an installation leaves this namespace out by default";
    return NULL;
}

Str result_subject(Arena *arena, const PreviewResult *result) {
    if (result->workload)
        return str_concat(arena, STR("pod template of "), result_subject(arena, result->workload));
    const AdmissionRequest *request = &result->request;
    Buf text = buf_in(arena);
    if (request->operation != OPERATION_CREATE)
        buf_printf(&text, "%.*s of ", STR_ARG(operation_name(request->operation)));
    buf_add(&text, request->kind.kind);
    buf_add_char(&text, ' ');
    if (request_is_namespaced(request)) {
        buf_add(&text, request->namespace_name);
        buf_add_char(&text, '/');
    }
    buf_add(&text, request->name);
    if (!request->name.len) {
        buf_add(&text, value_text(result->given, "metadata.generateName"));
        buf_add_char(&text, '*');
    }
    return buf_str(&text);
}

static bool has_ignored_error(const PolicySummary *outcome) {
    return outcome->error.len > 0 &&
           (outcome->effect == POLICY_EFFECT_PASSED || outcome->effect == POLICY_EFFECT_MUTATED);
}

Str result_ignored_error(Arena *arena, const PolicySummary *outcome) {
    if (!has_ignored_error(outcome))
        return STR("");
    return str_format(arena, "ignored error: policy '%.*s': %.*s", STR_ARG(outcome->policy),
                      STR_ARG(outcome->error));
}

bool result_has_remarks(const PreviewResult *result) {
    const Verdict *verdict = &result->verdict;
    for (size_t i = 0; i < verdict->outcomes.len; i++)
        if (has_ignored_error(&verdict->outcomes.items[i]))
            return true;
    return !verdict->allowed || verdict->warnings.len > 0;
}

Str result_mutators(Arena *arena, const PreviewResult *result) {
    Buf text = buf_in(arena);
    Str last = {0};
    for (size_t i = 0; i < result->verdict.outcomes.len; i++) {
        const PolicySummary *outcome = &result->verdict.outcomes.items[i];
        if (outcome->effect != POLICY_EFFECT_MUTATED || str_eq(outcome->policy, last))
            continue;
        buf_add_cstr(&text, text.len ? ", " : "");
        buf_add(&text, outcome->policy);
        last = outcome->policy;
    }
    return buf_str(&text);
}

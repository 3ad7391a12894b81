// Hides what the results of a policy may say about Secrets, judging by the policy's text alone.
#include "policy/redact.h"

#include "data/diff.h"
#include "data/pointer.h"
#include "k8s/lookup.h"

bool redact_may_see_secrets(const Policy *policy, Gvk kind) {
    for (size_t i = 0; i < policy->lookups.len; i++)
        if (gvk_is_secret(lookup_kind(&policy->lookups.items[i])))
            return true;
    return gvk_is_secret(kind) || gvk_is_secret(policy->param_kind);
}

static bool is_tainted(Arena *arena, const SecretTaint *taint, const Expression *expression) {
    Secrecy *locals = ARENA_NEW(arena, Secrecy, cel_program_local_count(expression->program));
    return !locals ||
           taint_of(taint, cel_program_tree(expression->program), locals) != SECRECY_NONE;
}

// ---- Messages ----

// Keeps the texts that the author wrote in a concatenation or as a format, and hides the rest.
static void add_constant_parts(Buf *out, const CelExpr *expr) {
    if (expr->kind == CEL_EXPR_LITERAL) {
        buf_add(out, value_str(expr->value));
    } else if (cel_is_call(expr, "_+_")) {
        add_constant_parts(out, expr->args[0]);
        add_constant_parts(out, expr->args[1]);
    } else if (cel_is_call(expr, "format") && expr->args[0]->kind == CEL_EXPR_LITERAL) {
        buf_add(out, value_str(expr->args[0]->value));
        buf_add_cstr(out, " " REDACTED_IN_REPORT);
    } else if (!str_has_suffix(buf_str(out), STR(REDACTED_IN_REPORT))) {
        buf_add_cstr(out, REDACTED_IN_REPORT);
    }
}

static Str failure_message(Arena *arena, const PolicyResult *result, Gvk kind) {
    const Policy *policy = result->source.policy;
    const PolicyValidation *validation = &policy->validations.items[result->rule];
    const Expression *expression = &validation->message_expression;
    if (!expression->program || str_eq(result->message, validation->message))
        return result->message;
    SecretTaint taint;
    if (!result->quotes_error && taint_init(arena, policy, kind, &taint) &&
        !is_tainted(arena, &taint, expression))
        return result->message;
    Buf text = buf_in(arena);
    add_constant_parts(&text, cel_program_tree(expression->program));
    return buf_str(&text);
}

// The texts of these errors are usher's own, and quote no value.
static bool is_harmless(PolicyErrorCause cause) {
    return cause == POLICY_ERROR_CONFIGURATION || cause == POLICY_ERROR_BUDGET ||
           cause == POLICY_ERROR_RESULT_TYPE || cause == POLICY_ERROR_NO_SCHEMA;
}

Str redact_result_message(Arena *arena, const PolicyResult *result, Gvk kind) {
    const Policy *policy = result->source.policy;
    if (!policy || result->outcome == POLICY_OUTCOME_EXCEPTED ||
        !redact_may_see_secrets(policy, kind))
        return result->message;
    if (result->outcome == POLICY_OUTCOME_FAIL && result->rule_type == POLICY_RULE_VALIDATION)
        return failure_message(arena, result, kind);
    return is_harmless(result->cause)
               ? result->message
               : STR("an error that may quote a Secret: " REDACTED_IN_REPORT);
}

// ---- Paths ----

static bool has_tainted_mutation(Arena *arena, const Policy *policy, Gvk kind) {
    SecretTaint taint;
    if (!redact_may_see_secrets(policy, kind))
        return false;
    if (!taint_init(arena, policy, kind, &taint))
        return true;
    for (size_t i = 0; i < policy->mutations.len; i++)
        if (is_tainted(arena, &taint, &policy->mutations.items[i].expression))
            return true;
    return false;
}

static bool is_written_in(const Policy *policy, Str text) {
    for (size_t i = 0; i < policy->mutations.len; i++)
        if (str_contains(policy->mutations.items[i].expression.text, text))
            return true;
    return false;
}

// A patch goes only through what exists, so only its last step can be a key that the policy made.
static Str without_computed_key(Arena *arena, const PolicyResult *result, Str path) {
    size_t slash = str_find_last_char(path, '/');
    if (slash == STR_NPOS)
        return path;
    const Policy *policy = result->source.policy;
    Str step = str_skip(path, slash + 1), key = pointer_unescape(arena, step);
    Value holder = pointer_get(arena, result->before, str_slice(path, 0, slash));
    bool is_known = holder.kind == VALUE_LIST || value_exists(value_get(holder, key)) ||
                    is_written_in(policy, key) || is_written_in(policy, step);
    return is_known ? path
                    : str_concat(arena, str_slice(path, 0, slash + 1), STR(REDACTED_IN_REPORT));
}

StrVec redact_result_paths(Arena *arena, const PolicyResult *result, Gvk kind, size_t limit,
                           size_t *total) {
    Value patch = diff_patch(arena, result->before, result->after);
    bool is_secret = has_tainted_mutation(arena, result->source.policy, kind);
    StrVec paths = {0};
    *total = value_item_count(patch);
    for (size_t i = 0; i < size_min(*total, limit); i++) {
        Str path = value_text(patch.items[i], "path");
        (void)VEC_PUSH(arena, &paths, is_secret ? without_computed_key(arena, result, path) : path);
    }
    return paths;
}

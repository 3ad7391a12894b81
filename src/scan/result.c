#include "scan/result.h"

#include "policy/redact.h"

// The name of a copy's binding is that of the original's with a prefix.
static bool is_bound_like(const ScanOutcome *copy, const ScanOutcome *original) {
    return copy->is_of_copy && str_has_suffix(copy->binding, original->binding);
}

bool scan_outcomes_are_same(const ScanOutcome *a, const ScanOutcome *b) {
    return a->effect == b->effect && a->rule == b->rule && str_eq(a->policy, b->policy) &&
           (str_eq(a->binding, b->binding) || is_bound_like(a, b) || is_bound_like(b, a));
}

unsigned scan_result_effects(const ScanResult *result) {
    unsigned effects = 0;
    for (size_t i = 0; i < result->outcomes.len; i++)
        effects |= 1u << result->outcomes.items[i].effect;
    return effects;
}

bool scan_result_has(const ScanResult *result, ScanEffect effect) {
    return scan_result_effects(result) & (1u << effect);
}

void scan_resolve_changes(ScanResult *result, ScanEffect effect, Str message) {
    for (size_t i = 0; i < result->outcomes.len; i++) {
        ScanOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect == SCAN_WOULD_CHANGE) {
            outcome->effect = effect;
            outcome->message = message;
        }
    }
}

void scan_result_redact(Arena *arena, ScanResult *result, Value object, Value secrets) {
    if (!(scan_result_effects(result) & ~(1u << SCAN_PASSED)))
        return; // nothing of the object will be shown
    Redactor redactor = {arena};
    redactor_add(&redactor, secrets);
    if (gvk_is_secret(result->kind)) {
        redactor_add(&redactor, object);
        redactor_add(&redactor, result->before);
    }
    for (size_t i = 0; i < result->outcomes.len; i++) {
        ScanOutcome *outcome = &result->outcomes.items[i];
        outcome->message = redact_text(&redactor, outcome->message);
    }
    result->message = redact_text(&redactor, result->message);
    for (size_t i = 0; i < result->warnings.len; i++)
        result->warnings.items[i] = redact_text(&redactor, result->warnings.items[i]);
    if (value_item_count(result->patch) == 0)
        return;
    result->patch = redact_patch(&redactor, result->patch, secrecy_of_kind(result->kind));
    result->before = redact_value(&redactor, result->before, secrecy_of_kind(result->kind));
}

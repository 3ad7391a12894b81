// scan/result.h: what an audit finds out about one object.
#pragma once

#include "k8s/kinds.h"

typedef enum {
    SCAN_PASSED,
    SCAN_DENIED,
    SCAN_WARNED,       // a failure under a Warn or Audit binding
    SCAN_WOULD_CHANGE, // by a mutation
    SCAN_FIXED,
    SCAN_REFUSED,       // the change could not be made
    SCAN_IGNORED_ERROR, // an error that the failurePolicy ignores
    SCAN_NOT_CHECKED,   // the policy needs something of the cluster that could not be read
    SCAN_EFFECT_COUNT,
} ScanEffect;

// A policy may have several for one object.
typedef struct {
    Str policy, binding;
    ScanEffect effect;
    Str message; // may be empty
} ScanOutcome;

typedef struct {
    Gvk kind;
    Str namespace_name; // empty for a cluster-scoped kind
    Str name;
    bool excluded; // its namespace is, so nothing is enforced and nothing fixed
    VEC(ScanOutcome) outcomes;
    // As a client would be told them: the first denial, whose code is else 0, and the warnings.
    int code;
    Str reason, message;
    StrVec warnings;
    Value before, patch; // what mutation changes, as diff_patch gives it; both may be absent
} ScanResult;

// 1 << ScanEffect, for each that it has.
static inline unsigned scan_result_effects(const ScanResult *result) {
    unsigned effects = 0;
    for (size_t i = 0; i < result->outcomes.len; i++)
        effects |= 1u << result->outcomes.items[i].effect;
    return effects;
}

static inline bool scan_result_has(const ScanResult *result, ScanEffect effect) {
    return scan_result_effects(result) & (1u << effect);
}

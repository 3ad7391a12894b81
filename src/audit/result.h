// audit/result.h: what an audit finds out about one object.
#pragma once

#include "k8s/kinds.h"

typedef enum {
    AUDIT_PASSED,
    AUDIT_DENIED,
    AUDIT_WARNED,       // a failure under a Warn or Audit binding
    AUDIT_WOULD_CHANGE, // by a mutation
    AUDIT_FIXED,
    AUDIT_REFUSED,   // the change could not be made
    AUDIT_IGNORED,   // an error that the failurePolicy ignores
    AUDIT_UNCHECKED, // the policy needs something of the cluster that could not be read
    AUDIT_EFFECT_COUNT,
} AuditEffect;

// A policy may have several for one object.
typedef struct {
    Str policy, binding;
    AuditEffect effect;
    Str message; // may be empty
} AuditOutcome;

typedef struct {
    Gvk kind;
    Str namespace_name; // empty for a cluster-scoped kind
    Str name;
    bool excluded; // its namespace is, so nothing is enforced and nothing fixed
    VEC(AuditOutcome) outcomes;
    // As a client would be told them: the first denial, whose code is else 0, and the warnings.
    int code;
    Str reason, message;
    StrVec warnings;
    Value before, patch; // what mutation changes, as diff_patch gives it; both may be absent
} AuditResult;

// 1 << AuditEffect, for each that it has.
static inline unsigned audit_result_effects(const AuditResult *result) {
    unsigned effects = 0;
    for (size_t i = 0; i < result->outcomes.len; i++)
        effects |= 1u << result->outcomes.items[i].effect;
    return effects;
}

static inline bool audit_result_has(const AuditResult *result, AuditEffect effect) {
    return audit_result_effects(result) & (1u << effect);
}

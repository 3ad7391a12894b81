// policy/dialect/kyverno/legacy/legacy.h: Kyverno's ClusterPolicy and Policy, of the API group
// kyverno.io, if all of their rules are `validate.cel`. docs/kyverno-legacy.md says where usher
// differs from Kyverno.
//
// Each rule, and each copy of a rule for workloads, is one part of its document, or several if its
// kinds cannot share a webhook (versions.c). The part's binding has the rule's name, and the part's
// `details` are a LegacyRule.
#pragma once

#include "policy/dialect/dialect.h"
#include "policy/dialect/kind_rules.h"

extern const PolicyDialect kyverno_legacy_dialect;

// The longest name of a rule. The names of its copies are cut to this length.
#define LEGACY_MAX_RULE_NAME 63

// A label selector whose matchLabels may hold globs.
typedef struct {
    bool is_given;
    Value plain; // the selector without those entries
    Value globs; // those entries, as a map
} LegacySelector;

// Holds if every field that it has does. A list or map with no entries counts as left out.
typedef struct {
    Node written;
    bool is_empty; // it has no field, and never holds
    KindPatternVec kinds;
    unsigned operations; // as in MatchRule; all four if it lists none
    Value names, namespaces, annotations;
    LegacySelector selector, namespace_selector;
    Value subjects, roles, cluster_roles;
} LegacyFilter;

// A `match` or an `exclude`. With no filters it does not hold.
typedef struct {
    VEC(LegacyFilter) filters;
    bool needs_all; // otherwise one is enough
} LegacyFilters;

typedef struct {
    bool enforces;
    Value namespaces;
    LegacySelector namespace_selector;
} LegacyOverride;

// The action of a policy or of a rule, with its overrides.
typedef struct {
    bool has_action, enforces;
    VEC(LegacyOverride) overrides;
} LegacyActions;

// What the rules of one document share.
typedef struct {
    LegacyActions actions;
    bool emits_warnings;
    // Each part's conditions are this many matchConditions of the webhook, and then its own
    // celPreconditions.
    size_t webhook_condition_count;
    // Under `applyRules: One`, all parts in order, with their bindings; otherwise NULL. A webhook
    // may be called for only some parts, so each must be able to try the earlier ones by itself.
    Policy *parts;
} LegacySpec;

typedef struct {
    const LegacySpec *spec;
    Node written;
    size_t index; // of `written` in the document's rules; a copy has that of its original
    Str name;
    LegacyFilters match, exclude;
    // If the rule was split, the `match` of each piece before this one. Kinds that are globs can
    // overlap, and a request then belongs to the first piece that matches it.
    const LegacyFilters *earlier_pieces;
    size_t earlier_piece_count;
    LegacyActions actions;
    ExpressionRewriter rewriter; // zero unless this is a copy
} LegacyRule;

// Whether Kyverno calls this result an error. To it, an expression or a precondition that has an
// error is a failure like any other.
bool legacy_is_error(const LegacyRule *rule, const PolicyResult *result);

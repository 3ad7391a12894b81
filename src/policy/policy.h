// policy/policy.h: a loaded policy and its bindings, for the engine and for the code that explains
// or registers them. All of it is immutable, lives in the arena of its set, and points into the
// documents that it was read from.
#pragma once

#include "k8s/admission.h"
#include "k8s/match.h"
#include "policy/expression.h"
#include "policy/set.h"

// Both are defined in policy/dialect/dialect.h.
typedef struct PolicyDialect PolicyDialect;
typedef struct PolicyDocumentType PolicyDocumentType;

// What a policy does, whatever its dialect. The values index arrays.
typedef enum {
    POLICY_VALIDATING,
    POLICY_MUTATING,
    POLICY_KIND_COUNT,
} PolicyKind;

// The admission phase in which policies of a kind run, and the reverse.
static inline AdmissionPhase policy_kind_phase(PolicyKind kind) {
    return kind == POLICY_MUTATING ? ADMISSION_MUTATING : ADMISSION_VALIDATING;
}

static inline PolicyKind policy_kind_of_phase(AdmissionPhase phase) {
    return phase == ADMISSION_MUTATING ? POLICY_MUTATING : POLICY_VALIDATING;
}

typedef struct {
    Str name; // of a matchCondition or a variable; the key of an audit annotation
    Expression expression;
} NamedExpression;

typedef VEC(NamedExpression) NamedExpressionVec;

typedef struct {
    Expression expression, message_expression;
    Str message; // as written, or else a default that quotes the expression
    Str reason;
    int code;
} PolicyValidation;

typedef struct {
    bool is_json_patch; // else an ApplyConfiguration
    Expression expression;
} PolicyMutation;

static inline ExpressionRole policy_mutation_role(const PolicyMutation *mutation) {
    return mutation->is_json_patch ? ROLE_JSON_PATCH : ROLE_APPLY_CONFIGURATION;
}

typedef enum {
    ACTION_DENY = 1,
    ACTION_WARN = 2,
    ACTION_AUDIT = 4,
} ValidationAction;

typedef struct {
    bool given;
    Str name; // if empty, `selector` picks the params
    Str namespace_name;
    Value selector;
    bool deny_if_missing;
} PolicyParamRef;

typedef struct {
    Node document;
    const PolicyDocumentType *type;
    Str name, policy_name;
    PolicyKind kind;
    MatchCriteria match;
    PolicyParamRef param_ref;
    unsigned actions; // ValidationAction, or-ed; none for a mutating policy
} PolicyBinding;

typedef struct {
    Node document;
    const PolicyDocumentType *type;
    Str name;
    PolicyKind kind;
    bool fails_closed;
    bool reinvoked; // reinvocationPolicy: IfNeeded
    MatchCriteria match;
    Gvk param_kind; // empty if there is none

    NamedExpressionVec conditions, variables, audit_annotations;
    Value variable_slots; // a map from each readable name to its index in `variables`
    VEC(PolicyValidation) validations;
    bool has_message_expressions;
    VEC(PolicyMutation) mutations;
    unsigned reads; // 1 << ExpressionInput, for each input that some expression reads
    CelLookupVec lookups;
    const char *extension; // a function that it calls and that Kubernetes lacks, or NULL

    const PolicyBinding *bindings; // ordered by name
    size_t binding_count;
} Policy;

// `index` is below policy_set_count. Mutating policies come first, and each kind is ordered by
// name.
const Policy *policy_set_at(const PolicySet *set, size_t index);

const PolicyOptions *policy_set_options(const PolicySet *set);

// The namespace and object selectors in the set's options, which a request must match as well as
// each binding's own. NULL if there are none.
const MatchCriteria *policy_set_selectors(const PolicySet *set);

typedef struct {
    const Policy *policy;
    const PolicyBinding *binding;
} BoundPolicy;

typedef VEC(BoundPolicy) BoundPolicyVec;

// Makes a set of only these members of `set`, which must be given in the set's order. Nothing is
// compiled again: *out lives in `arena` and points into `set`. False if the arena is full.
MUST_USE bool policy_set_subset(Arena *arena, const PolicySet *set, const BoundPolicyVec *members,
                                const PolicySet **out);

// Iterates, in order of name, over the bound policies that have a rule for one resource or for "*".
typedef struct {
    const PolicySet *set;
    Value named, wildcard; // ascending lists of indexes into the set
    size_t next_named, next_wildcard;
} PolicyCursor;

PolicyCursor policy_set_find(const PolicySet *set, PolicyKind kind, Str resource);

// Gives NULL after the last policy.
const Policy *policy_cursor_next(PolicyCursor *cursor);

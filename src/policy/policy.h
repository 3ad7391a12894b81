// policy/policy.h: a loaded policy and its bindings, for the engine and for the code that explains
// or registers them. All of it is immutable, lives in the arena of its set, and points into the
// documents that it was read from.
//
// Every dialect is read into this one form. A document that needs no binding is given one. A
// document may turn into several policies, called its parts: one for each of its rules, and a
// rewritten copy for each kind of workload.
#pragma once

#include "k8s/admission.h"
#include "k8s/match.h"
#include "policy/expression.h"
#include "policy/set.h"

// Both are defined in policy/dialect/dialect.h.
typedef struct PolicyDialect PolicyDialect;
typedef struct PolicyDocumentType PolicyDocumentType;

typedef struct PolicyException PolicyException;   // see below
typedef struct PolicyBackground PolicyBackground; // see policy/background.h

// What a policy does, whatever its dialect. The values index arrays.
typedef enum {
    POLICY_VALIDATING,
    POLICY_MUTATING,
    POLICY_GENERATING,
    POLICY_DELETING,
    POLICY_KIND_COUNT,
} PolicyKind;

// The kinds below this number act during admission. The others never change a verdict.
#define POLICY_ADMISSION_KIND_COUNT (POLICY_MUTATING + 1)

// The admission phase in which policies of such a kind run, and the reverse.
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
    bool has_default_message; // the author wrote none, so `message` quotes the expression
    Span span;                // of the whole item, in the user's file
} PolicyValidation;

typedef struct {
    bool is_json_patch; // else an ApplyConfiguration
    Expression expression;
    Span span; // of the whole item, in the user's file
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
    Str name; // as reports show it; empty for the binding of a document that has only one part
    Str key;  // tells it from the other bindings of its policy's document, and has no '/'
    // These three and `kind` identify the policy.
    Str policy_name, policy_key;
    size_t policy_part;
    PolicyKind kind;
    bool is_preparatory; // as its policy is, which decides their order

    // The dialect's `match` may narrow this further. Registration reads only these criteria.
    MatchCriteria match;
    bool reads_namespace; // the dialect's `match` looks at the labels of the request's Namespace
    PolicyParamRef param_ref;
    Value params;     // `params`, if the binding itself holds them; else absent
    unsigned actions; // every ValidationAction that a failure can lead to; none unless it validates
    bool skips_background; // it takes no action in an audit
    bool warn_only;        // it or its policy is in warn mode: as in AdmitOptions, but for it alone
    // What it does about a workload's template at admission. Off unless it validates new pods.
    WorkloadMode workloads;
    const void *details; // what only the dialect reads
    const Diag *mistake; // while loading: an error of its own, which the dialect's `bind` reports

    VEC(const PolicyException *) exceptions; // those that name it or its policy, in the order read
} PolicyBinding;

typedef struct {
    Node document;
    const PolicyDocumentType *type;
    Str name;    // from policy_document_name; dialects may have policies of the same name
    Str key;     // from policy_document_key
    size_t part; // counts the policies of one document, from 0
    // If this is not empty, the policy sees only requests in this namespace, and can read only
    // objects in it.
    Str namespace_name;
    PolicyKind kind;
    bool fails_closed;
    bool reinvoked; // reinvocationPolicy: IfNeeded
    bool is_copy;   // it is a pod policy, rewritten for workloads
    // It is a mutating part that pins images for the validating parts of its document. It runs
    // after the other mutations, and is not reported on by itself.
    bool is_preparatory;
    bool skips_admission;  // it acts only in the background, and has no webhook
    bool skips_background; // it is not meant to judge stored objects
    bool matches_user;     // the dialect's `match` looks at the request's user
    int timeout_seconds;   // for its webhook; 0 leaves the choice to usher
    MatchCriteria match;
    Gvk param_kind;      // empty if there is none
    const void *details; // what only the dialect reads

    const ExpressionEnvironment *environment;
    NamedExpressionVec conditions, variables, audit_annotations;
    Value variable_slots; // a map from each readable name to its index in `variables`
    VEC(PolicyValidation) validations;
    bool has_message_expressions;
    VEC(PolicyMutation) mutations;
    // Set only on the copy that runs on a trigger, in place of its mutations: see scan/existing.h.
    const Expression *target_finder;
    // The places at which generating can fail: expressions, the placeholders of templates, and the
    // documents of templates, which have a span but no program.
    VEC(Expression) generations;
    unsigned reads; // 1 << ExpressionInput, for each input that some expression reads
    CelLookupVec lookups;
    // What it logs in to registries with, as in ImageAccess. The Secrets in `signature_secrets` are
    // only for the repositories that hold signatures, so the dialect adds them to its questions.
    PullSecretRefVec pull_secrets, signature_secrets;
    bool omits_own_credentials;
    const char *extension; // a function that it calls and that Kubernetes lacks, or NULL
    // Says what part of the policy usher does not carry out in a cluster, in a sentence with no
    // full stop. NULL if it carries out all of it.
    const char *cluster_limit;
    const PolicyBackground *background; // NULL unless it creates, changes or deletes stored objects

    const PolicyBinding *bindings; // ordered by name
    size_t binding_count;
} Policy;

// Whether a webhook has to be called for the policy.
static inline bool policy_acts_at_admission(const Policy *policy) {
    return policy->kind < POLICY_ADMISSION_KIND_COUNT && !policy->skips_admission;
}

// Excuses the requests that meet its conditions from the policies that it names.
struct PolicyException {
    // Its document, name and conditions, and what those read. The rest is unset. This is a Policy
    // so that its expressions are compiled and run like any others.
    Policy own;
    Node refs;        // a list of maps, each with the `kind` and `name` of a policy or a binding
    Value expires_at; // a timestamp; absent for never
    // Lists of strings. If either has items, the policy still runs, and reads them in `exceptions`.
    Value images, values;
    bool reports_pass; // reports are to say "pass", and not "skip"
    int64_t priority;  // of several exceptions, the highest decides `reports_pass`
};

static inline bool policy_exception_has_lists(const PolicyException *exception) {
    return value_item_count(exception->images) > 0 || value_item_count(exception->values) > 0;
}

// Without a clock nobody can tell, and then an exception with an end must not apply.
static inline bool policy_exception_has_expired(const PolicyException *exception, Value now) {
    Value end = exception->expires_at;
    if (!value_exists(end))
        return false;
    return !value_exists(now) || now.integer > end.integer ||
           (now.integer == end.integer && now.len >= end.len);
}

// `index` is below policy_set_count. The kinds come in the order in which they run, which is
// mutating, validating, generating and deleting. Each kind is ordered by name, key and part, except
// that preparatory parts come last.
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

// The set that was loaded, of which `set` may be a subset.
const PolicySet *policy_set_whole(const PolicySet *set);

// Iterates, in order of name, over the bound policies that have a rule for one resource or for "*".
typedef struct {
    const PolicySet *set;
    Value named, wildcard; // ascending lists of indexes into the set
    size_t next_named, next_wildcard;
} PolicyCursor;

PolicyCursor policy_set_find(const PolicySet *set, PolicyKind kind, Str resource);

// Gives NULL after the last policy.
const Policy *policy_cursor_next(PolicyCursor *cursor);

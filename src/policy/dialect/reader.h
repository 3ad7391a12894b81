// policy/dialect/reader.h: what the readers of all dialects share: the lists that documents turn
// into, and the compiling of the lists of expressions that every dialect has in the same shape.
//
// A reader checks its document against a DocSchema first, so these functions trust its shape. They
// fail with the reason in the reader's Diag.
#pragma once

#include "data/build.h"
#include "policy/policy.h"

// Collects what the documents of one set turn into.
typedef struct {
    Arena *arena;
    const PolicyOptions *options;
    DiagVec *warnings;
    Diag *diag;

    VEC(Policy) policies; // these have no bindings yet
    VEC(PolicyBinding) bindings;
    VEC(PolicyException) exceptions;
    const SkippedPolicyVec *skipped; // the documents that have been left out so far
    Value skipped_indexes; // for `bind`: maps policy_document_key to an index in `skipped`
} PolicyReader;

// Appends a warning, and fails only if the arena is full.
MUST_USE bool policy_warn(PolicyReader *reader, const Diag *warning);

// The same, for a warning that is made here. `fix` may be "".
MUST_USE PRINTF_LIKE(4, 5) bool policy_warn_at(PolicyReader *reader, Span span, const char *fix,
                                               const char *format, ...);

// Fails with DIAG_UNSUPPORTED. The message says what usher lacks, and `fix` is the way forward.
#define policy_unsupported(diag, span, fix, ...)                                                   \
    (diag_set_fix((diag), "%s", (fix)),                                                            \
     diag_fail_code((diag), DIAG_UNSUPPORTED, (span), __VA_ARGS__))

// One policy while it is being read.
typedef struct {
    PolicyReader *reader;
    Policy policy;
    ExpressionCompiler compiler;
    // A messageExpression that does not compile gets a warning, and the plain message is used. That
    // is for an engine in which such a policy works.
    bool skips_bad_messages;
    bool is_repeated; // an earlier part has given the warnings about these expressions
} PolicyDraft;

// Sets the policy's document, type, names, namespace and kind. The policy fails closed.
PolicyDraft policy_draft_start(PolicyReader *reader, Node document,
                               const ExpressionEnvironment *environment);

// Like policy_warn, unless the draft is repeated.
MUST_USE bool policy_draft_warn(const PolicyDraft *draft, const Diag *warning);

// These append to the policy's lists. `list` may be absent.
MUST_USE bool policy_draft_read_conditions(PolicyDraft *draft, Node list);
MUST_USE bool policy_draft_read_variables(PolicyDraft *draft, Node list);
MUST_USE bool policy_draft_read_validations(PolicyDraft *draft, Node list);
MUST_USE bool policy_draft_read_audit_annotations(PolicyDraft *draft, Node list);
MUST_USE bool policy_draft_read_mutations(PolicyDraft *draft, Node list);

// The policy, with what its expressions were found to use.
Policy policy_draft_finish(const PolicyDraft *draft);

// Appends the finished policy to the reader.
MUST_USE bool policy_draft_add(const PolicyDraft *draft);

// Appends the finished policy and `binding`, for a document that is in force by itself. The caller
// sets the binding's name and actions, and may set its param_ref and details. This sets the rest.
// The binding of a namespaced policy matches only that namespace.
MUST_USE bool policy_draft_add_bound(const PolicyDraft *draft, PolicyBinding binding);

// The ValidationActions that a `validationActions` lists. An empty list means Deny.
unsigned policy_read_actions(Value list);

PolicyParamRef policy_read_param_ref(Value ref);

// policy/dialect/dialect.h: a dialect is one family of policy documents, such as Kubernetes' own
// admission policies. Its row here holds what the engine cannot know in general: how the documents
// are read, what their expressions may use, what an error does, how a mutation is applied, and how
// results are worded for the client.
//
// To add a dialect, give it a folder beside native/ and add its row to `policy_dialects`.
#pragma once

#include "data/build.h"
#include "policy/verdict.h"

// One Kubernetes kind that a dialect reads.
struct PolicyDocumentType {
    const PolicyDialect *dialect;
    const char *name;     // "MutatingAdmissionPolicyBinding"
    const char *resource; // "mutatingadmissionpolicybindings"
    PolicyKind kind;
    bool is_binding;
};

// Collects what the documents of one set turn into.
typedef struct {
    Arena *arena;
    int release; // as in PolicyOptions
    DiagVec *warnings;
    Diag *diag;

    VEC(Policy) policies; // these have no bindings yet
    VEC(PolicyBinding) bindings;
} PolicyReader;

// Appends a warning, and fails only if the arena is full.
MUST_USE bool policy_warn(PolicyReader *reader, const Diag *warning);

// The object that one mutation is applied to, and what came of that.
typedef struct {
    Arena *arena;
    const ClusterView *view;
    int release; // as in PolicyOptions
    Gvk kind;
    Value object;       // replaced by the result
    bool has_nil_lists; // `object` may hold a schema_nil_list; the mutation may set this

    Value patched; // the result before it was decoded and defaulted
    PolicyErrorCause cause;
    Str error;
    bool ends_phase; // after this error no other mutation runs
    Str view_error;  // if not empty, the view failed, and there can be no verdict
} PolicyMutationTarget;

struct PolicyDialect {
    // ---- Reading ----
    const PolicyDocumentType *types;
    size_t type_count;
    // Whether a document is meant for this dialect. A misspelt one should count, so that `read`
    // can report the mistake.
    bool (*claims)(Gvk kind);
    // Appends a policy or a binding to the reader, or fails with the reason in the reader's Diag.
    bool (*read)(PolicyReader *reader, Node document);

    // ---- Evaluation ----
    const ExpressionEnvironment *environment;
    // The ValidationActions to take for a failure or an error. None means that it is ignored.
    unsigned (*actions_for)(const PolicyResult *result);
    // `value` is what the mutation's expression gave.
    void (*apply_mutation)(const PolicyMutation *mutation, Value value,
                           PolicyMutationTarget *target);

    // ---- Wording ----
    // Sets the verdict's Status and `denied_by`. `first` is the first of its results that denies.
    void (*word_denial)(Arena *arena, const AdmissionRequest *request, const PolicyResult *first,
                        Verdict *verdict);
    Str (*word_warning)(Arena *arena, const PolicyResult *result);
    // Adds the annotations for those of the results that come from this dialect's policies.
    void (*word_audit_annotations)(const PolicyResultVec *results, MapBuilder *out);
};

// Ends with NULL.
extern const PolicyDialect *const policy_dialects[];

// The dialect that claims the document, or NULL.
const PolicyDialect *policy_dialect_of(Value document);

// NULL unless the document is a policy or a binding whose kind is spelt correctly.
const PolicyDocumentType *policy_document_type_of(Value document);

// The dialect's type for policies of `kind`, or for their bindings. NULL if it has none.
const PolicyDocumentType *policy_document_type(const PolicyDialect *dialect, PolicyKind kind,
                                               bool is_binding);

// policy/dialect/dialect.h: a dialect is one family of policy documents, such as Kubernetes' own
// admission policies. Its row here holds what the engine cannot know in general: how the documents
// are read, what their expressions may use, what an error does, how a mutation is applied, and how
// results are worded for the client.
//
// To add a dialect, give it a folder beside native/ and add its row to `policy_dialects`.
#pragma once

#include "policy/dialect/engine_exclusions.h"
#include "policy/dialect/reader.h"
#include "policy/eval/evaluation.h"

typedef struct ConvertDraft ConvertDraft; // see policy/convert/draft.h

// One Kubernetes kind that a dialect reads.
struct PolicyDocumentType {
    const PolicyDialect *dialect;
    const char *name;     // "MutatingAdmissionPolicyBinding"
    const char *resource; // "mutatingadmissionpolicybindings"
    PolicyKind kind;
    bool is_binding, is_exception, is_namespaced;
    const char *whole_group; // if set, every kind in this API group is of this type
};

// The object that one mutation is applied to, and what came of that.
typedef struct {
    Arena *arena;
    const ClusterView *view;
    int release; // as in PolicyOptions
    const Policy *policy;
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
    const char *engine; // whose documents these are, as messages name it
    // The API server itself can run these documents, so it can also run their matchConditions, and
    // their names are their keys.
    bool is_in_tree;
    const EngineExclusions *exclusions;             // may be NULL
    const struct GeneratedLabels *generated_labels; // NULL if none of its policies generates

    // What `usher eval --dialect` calls the dialect. NULL if that command does not offer it.
    const char *name;
    // What the expressions of a policy may use. `usher eval` takes that of a validating policy.
    const ExpressionEnvironment *(*environment)(const PolicyDocumentType *type);

    // ---- Reading ----
    const PolicyDocumentType *types;
    size_t type_count;
    // Whether a document is meant for this dialect. A misspelt one should count, and so should one
    // that usher cannot run, so that `read` can say so.
    bool (*claims)(Gvk kind);
    // Appends policies, bindings or an exception to the reader, or fails with the reason in the
    // reader's Diag. The code is DIAG_UNSUPPORTED if the document's own engine would run it.
    bool (*read)(PolicyReader *reader, Node document);
    // These two run once all documents have been read, and may be NULL. The first checks and
    // completes a binding, whose `policy` is NULL if it is not loaded, and fails as `read` does.
    // The second warns of mistakes in a policy that has its bindings.
    bool (*bind)(PolicyReader *reader, PolicyBinding *binding, const Policy *policy);
    bool (*check_bound)(PolicyReader *reader, const Policy *policy);

    // ---- Evaluation ----
    // Decides whether the policy applies, once its criteria and the binding's have matched. Only
    // the outcome, `error` and `steps` of the result count. May be NULL.
    Match (*match)(Matcher *matcher, BoundPolicy bound);
    // Runs a policy that does not mutate, from its conditions on. False if those rule it out.
    bool (*evaluate)(Evaluation *evaluation);
    // `evaluate` is called once for a binding, and goes through the params itself. It is also
    // called if there are none, or if the binding `lacks_params`.
    bool evaluates_all_params;
    // The ValidationActions to take for a failure or an error. None means that it is ignored.
    unsigned (*actions_for)(EvalContext *context, const PolicyResult *result);
    // `value` is what the mutation's expression gave.
    void (*apply_mutation)(const PolicyMutation *mutation, Value value,
                           PolicyMutationTarget *target);
    // A mutating policy runs once for a request, and an error undoes all of its mutations. The API
    // server instead skips only the mutation that failed, and makes a second pass.
    bool mutates_all_or_nothing;
    // For a mutating policy that has no expressions for that: replaces the evaluation's object, and
    // may add errors. May be NULL.
    void (*mutate)(Evaluation *evaluation);
    // Runs after a policy's last mutation, and may add annotations. If it adds an error and returns
    // false, the mutations are undone. May be NULL.
    bool (*finish_mutations)(Evaluation *evaluation);

    // ---- Wording ----
    // The message for a policy that could not be matched, or whose params were not found.
    Str (*word_configuration_error)(Arena *arena, const MatchedBinding *matched, Str cause);
    // Sets the verdict's Status and `denied_by`. `first` is the first of its results that denies.
    void (*word_denial)(Arena *arena, const AdmissionRequest *request, const PolicyResult *first,
                        Verdict *verdict);
    Str (*word_warning)(Arena *arena, const PolicyResult *result);
    // Adds the annotations for those of the results that come from this dialect's policies. May be
    // NULL.
    void (*word_audit_annotations)(const PolicyResultVec *results, MapBuilder *out);

    // ---- Converting ----
    // Writes a policy that acts at admission as native ones, or fails with the reason in the
    // draft's Diag. NULL for the native dialect.
    bool (*convert)(ConvertDraft *draft);
};

// Ends with NULL.
extern const PolicyDialect *const policy_dialects[];

// The dialect that claims the document, or NULL.
const PolicyDialect *policy_dialect_of(Value document);

// NULL unless the document is of a kind that a dialect reads, and that kind is spelt correctly.
const PolicyDocumentType *policy_document_type_of(Value document);

// The namespace of a document of a namespaced kind, which is "default" if it names none. Empty for
// any other kind.
Str policy_document_namespace(Value document);

// "KIND 'NAME'", with the name from policy_document_name. No two documents of a set have the same.
Str policy_document_title(Arena *arena, Value document);

// The dialect's type for policies of `kind`, or for their bindings. NULL if it has none.
const PolicyDocumentType *policy_document_type(const PolicyDialect *dialect, PolicyKind kind,
                                               bool is_binding);

// Whether a document of this type is a policy that is in force with no other document.
static inline bool policy_type_binds_itself(const PolicyDocumentType *type) {
    return !type->is_exception && !policy_document_type(type->dialect, type->kind, true);
}

// Puts the text of a warning on one line. The API server drops a warning that has a line break, and
// YAML's `>` and `|` end a message with one.
Str policy_finish_warning(Buf *text);

// policy/dialect/kyverno/internal.h: the parts that make up the row of Kyverno's dialect.
// policy/dialect/dialect.h describes each of them.
#pragma once

#include "base/suggest.h"
#include "policy/background.h"
#include "policy/dialect/common_schemas.h"
#include "policy/dialect/kyverno/kyverno.h"

#define KYVERNO_GROUP "policies.kyverno.io"

// ---- read.c: what the readers of all kinds share ----

extern const DocSchema kyverno_switch; // a map with one field, `enabled`
extern const DocSchema kyverno_match_constraints, kyverno_target_constraints,
    kyverno_webhook_configuration, kyverno_timeout, kyverno_variable;

// Checks the metadata, and the document's `spec` against `spec`.
MUST_USE bool kyverno_check_fields(PolicyReader *reader, Node document, const DocSchema *spec);

// Checks the apiVersion and the evaluation mode too.
MUST_USE bool kyverno_check_document(PolicyReader *reader, Node document, const DocSchema *spec);

// Fails for a `kind` that usher does not know in `group`. `nearest` has been offered the known
// ones. A misspelt kind is an error that no flag skips. Any other may be of a newer Kyverno.
MUST_USE bool kyverno_refuse_unknown_kind(const char *group, Node kind, const Suggestion *nearest,
                                          Diag *diag);

// The value of `spec.evaluation.NAME.enabled`.
bool kyverno_is_enabled(Node document, const char *name, bool by_default);

// Warns of a word that Kyverno's CRDs accept and that means nothing. `outcome` says what follows.
MUST_USE bool kyverno_warn_unless_choice(PolicyReader *reader, Node node, const char *what,
                                         const char *const *choices, const char *outcome);

// Rules for stored objects answer no request. They are read without `has_operations`, and then
// match any operation.
MUST_USE bool kyverno_read_criteria(PolicyReader *reader, Node constraints, bool has_operations,
                                    MatchCriteria *out);

// Starts a policy in its kind's environment, with its matchConstraints, failurePolicy and
// evaluation switches. It compiles nothing.
MUST_USE bool kyverno_start_policy(PolicyReader *reader, Node document, PolicyDraft *out);

// ---- background/triggers.c ----

// Gives the policy a `background`, with an access to each resource of its matchConstraints. NULL on
// a failure, which is in the reader's Diag.
PolicyBackground *kyverno_start_background(PolicyDraft *draft, PolicyAccessRole role,
                                           unsigned verbs);

// For what `check` can run and the controller cannot. If the policy is for a cluster, this fails as
// unsupported. Otherwise it sets the policy's `cluster_limit`.
MUST_USE bool kyverno_refuse_in_cluster(PolicyDraft *draft, Span span, const char *fix,
                                        const char *reason);

// Refuses in that way a compiled policy that needs more of a request than a stored object shows.
MUST_USE bool kyverno_check_triggers(PolicyDraft *draft);

bool kyverno_reads_request(const Expression *expression);

// ---- background/existing.c ----

// The expressions that choose a MutatingPolicy's targets. Admission runs none of them, so they are
// compiled apart from the policy's own.
typedef struct {
    PolicyDraft draft; // its conditions are the targetMatchConditions
    Expression finder; // has no program unless it gives the targets
} KyvernoTargets;

// Whether the targets are other objects than those that meet the matchConstraints.
bool kyverno_has_own_targets(Node document);

// `started` has compiled nothing yet.
MUST_USE bool kyverno_compile_targets(const PolicyDraft *started, KyvernoTargets *out);

// Gives a compiled policy its `background`.
MUST_USE bool kyverno_read_existing(PolicyDraft *draft, const KyvernoTargets *targets);

// ---- copies.c ----

extern const DocSchema kyverno_pod_controllers_schema;

// Adds the policy and its copies for workloads, each with `binding`. `started` has compiled nothing
// yet: `compile` reads the expressions, once for each of them.
MUST_USE bool kyverno_add_with_copies(const PolicyDraft *started, PolicyBinding binding,
                                      bool (*compile)(PolicyDraft *draft));

// ---- annotations.c ----

// Adds a result for each auditAnnotation that is not empty. If one has an error, this adds only
// that error and returns false.
bool kyverno_add_annotations(Evaluation *evaluation, Activation *activation);

// ---- wording.c ----

// Kyverno's reply has no code and no reason, and the API server then answers with this code.
#define KYVERNO_DENIAL_CODE 400

Str kyverno_word_configuration_error(Arena *arena, const MatchedBinding *matched, Str cause);
void kyverno_word_denial(Arena *arena, const AdmissionRequest *request, const PolicyResult *first,
                         Verdict *verdict);
Str kyverno_word_warning(Arena *arena, const PolicyResult *result);

// ---- convert.c ----

MUST_USE bool kyverno_convert(ConvertDraft *draft);

// ---- environment.c ----

const ExpressionEnvironment *kyverno_environment(const PolicyDocumentType *type);

// For an exception that names only deleting policies, and may read their variables.
extern const ExpressionEnvironment kyverno_deleting_exception_environment;

// For an ImageValidatingPolicy: of most expressions, and of those in matchImageReferences.
const ExpressionEnvironment *kyverno_images_environment(const PolicyDocumentType *type);
const ExpressionEnvironment *kyverno_image_selector_environment(const PolicyDocumentType *type);

// ---- validating.c: what a ValidatingPolicy shares with an ImageValidatingPolicy ----

extern const DocSchema kyverno_validating_evaluation;

// clang-format off
#define KYVERNO_VALIDATING_FIELDS                                                                  \
    {"matchConstraints", &kyverno_match_constraints, DOC_REQUIRED},                                \
    {"matchConditions", DOC_LIST(&doc_lax_condition)},                                             \
    {"variables", DOC_LIST(&kyverno_variable)},                                                    \
    {"validations", DOC_LIST(&doc_lax_validation)},                                                \
    {"auditAnnotations", DOC_LIST(&doc_lax_audit_annotation)},                                     \
    {"validationActions", DOC_LIST(DOC_ENUM("Deny", "Warn", "Audit"))},                            \
    {"failurePolicy", DOC_ENUM("Fail", "Ignore")},                                                 \
    {"webhookConfiguration", &kyverno_webhook_configuration},                                      \
    {"evaluation", &kyverno_validating_evaluation}
// clang-format on

// Reads the validations and the auditAnnotations.
MUST_USE bool kyverno_read_validations(PolicyDraft *draft);

// Whether the matchConditions hold. If they have an error that counts, this adds a result.
bool kyverno_check_conditions(Evaluation *evaluation);

// The result for validation number `index`, which is false.
PolicyResult kyverno_failure_of(const Evaluation *evaluation, Activation *activation, size_t index);

// Runs the auditAnnotations. `outcome` is that of the validations, whose result has been added.
void kyverno_finish_validations(Evaluation *evaluation, Activation *activation,
                                PolicyOutcome outcome);

// ---- One file for each kind ----

MUST_USE bool kyverno_read_validating(PolicyReader *reader, Node document);
bool kyverno_validate(Evaluation *evaluation);
Str kyverno_default_message(Arena *arena, size_t index); // for a validation that has none

MUST_USE bool kyverno_read_mutating(PolicyReader *reader, Node document);
void kyverno_apply_mutation(const PolicyMutation *mutation, Value value,
                            PolicyMutationTarget *target);
bool kyverno_finish_mutations(Evaluation *evaluation);

extern const GeneratedLabels kyverno_generated_labels;
MUST_USE bool kyverno_read_generating(PolicyReader *reader, Node document);
const char *kyverno_why_not_generating(const Policy *policy, const AdmissionRequest *request);
bool kyverno_generate(Evaluation *evaluation);

MUST_USE bool kyverno_read_deleting(PolicyReader *reader, Node document);
const char *kyverno_why_not_deleting(const Policy *policy, const AdmissionRequest *request);
bool kyverno_delete(Evaluation *evaluation);

MUST_USE bool kyverno_read_exception(PolicyReader *reader, Node document);

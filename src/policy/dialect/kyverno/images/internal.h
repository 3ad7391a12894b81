// policy/dialect/kyverno/images/internal.h: the parts that make up the row of this dialect.
// Nothing that evaluates reports a full arena, since admit checks for that at the end.
#pragma once

#include "policy/dialect/kyverno/images/images.h"
#include "policy/dialect/kyverno/internal.h"
#include "policy/eval/images.h"

// ---- What is loaded ----

// A text of a signer that an expression gives for each request.
typedef struct {
    const char *path; // within the attestor
    Expression expression;
    size_t offset;   // of the Str in the SignerSpec
    size_t identity; // if not 0: 1 + the index of the identity whose subject pattern it is
} ComputedField;

typedef struct {
    Str name;
    SignerSpec signer; // without the computed fields
    VEC(ComputedField) computed;
    SignatureLocation location;
    PullSecretRefVec secrets; // for that location
    Value annotations;
} Attestor;

// The `details` of each part. A preparatory part has no lists and no attestors.
typedef struct {
    StrVec globs;
    VEC(Expression) selectors;
    NamedExpressionVec lists;
    VEC(Attestor) attestors;
    Value attestations;      // a map from each name to the item as it is written
    Value attestation_names; // CEL's `attestations`
    bool pins, needs_digest, needs_verification;
    bool denies, reads_exceptions, matches_new_pods; // these three are about the whole document
} ImagePolicy;

// ---- read.c ----

MUST_USE bool images_read(PolicyReader *reader, Node document);

// Compiles an expression whose type must be `wanted`, or else not be known in advance.
MUST_USE bool images_compile(PolicyDraft *draft, Node text, const CelType *wanted, Expression *out);

// Appends the Secret that the string `name` names.
MUST_USE bool images_read_secret(PolicyDraft *draft, Node name, PullSecretRefVec *out);

// ---- attestors.c ----

// The most attestors of a policy, and identities of an attestor. Loading one takes milliseconds.
#define IMAGES_MAX_SIGNERS 100

extern const DocSchema images_attestor_schema;

// Whether the signer loads. A failure has no span.
MUST_USE bool images_try_signer(const SignerSpec *spec, Diag *diag);

MUST_USE bool images_read_attestor(PolicyDraft *draft, Node written, Attestor *out);

// An item of CEL's `attestors`.
typedef struct {
    const CelType *type;
    const Attestor *attestor;
    SignerSpec signer;
    Value error; // of a computed field; it counts only if the attestor is used
} AttestorValue;

// Runs the attestors' expressions, and gives CEL's `attestors`.
Value images_resolve_attestors(Activation *activation);

// ---- run.c: the images of one object ----

// What one run of a policy knows about one reference.
typedef struct {
    Str reference;
    Value is_selected; // a bool, or the error of an expression
    bool is_excepted;
    bool is_verified, has_failed; // some attestor has passed; some call has counted none
    Str unknown;                  // why a registry could not tell; empty if it always could
    StrVec findings;              // why attestors have not passed
    Value payloads;               // a map from an attestation's name to its verified payload
} ImageRecord;

// One place at which the object names a selected image.
typedef struct {
    ImageRecord *record;
    const char *container_list; // NULL for a list of the policy's own
    size_t index;
    Str before; // what an update has replaced there; the same text if it has left the image alone
} ImageUse;

typedef struct {
    Evaluation *evaluation; // its inputs point at this run
    const ImagePolicy *policy;
    MapBuilder records; // from each reference to its ImageRecord
    VEC(ImageUse) uses;
    bool has_new_image;    // selected or not
    bool asks_no_registry; // each function says "could not tell" at once
    bool is_undercounted;  // a count has left out an attestor for which a registry could not tell
} ImageRun;

// The object before an update. Absent for any other request, and if no old object was given.
Value image_run_old_object(const Evaluation *evaluation);

// Finds the object's images, and sets the evaluation's `images`. Gives an error, or else null.
Value image_run_start(ImageRun *run, Evaluation *evaluation);

// NULL if the arena is full.
ImageRecord *image_run_record(ImageRun *run, Str reference);

static inline ImageRecord *image_run_record_at(const ImageRun *run, size_t index) {
    return (ImageRecord *)run->records.members[index].value.ptr;
}

static inline bool image_use_is_left_alone(const ImageUse *use) {
    return str_eq(use->before, use->record->reference);
}

// ---- pin.c ----

// Whether the image is one that the preparatory part pins, if it has no digest.
bool images_may_pin(const ImageRun *run, const ImageUse *use);

// Whether the object is a ReplicaSet whose template its Deployment compares with its own.
bool images_template_is_owned(const Evaluation *evaluation);

// The error for an image whose digest is not known.
PolicyResult images_digest_error(Arena *arena, Str reference, Fact fact);

void images_pin(Evaluation *evaluation);

// ---- updates.c ----

typedef enum {
    UPDATE_OTHER,      // also any request that is no update
    UPDATE_RELABELS,   // it changes only metadata, labels or annotations among them
    UPDATE_WINDS_DOWN, // the same, and it also scales down or removes a finalizer
    UPDATE_HARMLESS,   // it changes nothing that a policy would judge
} ImageUpdate;

ImageUpdate images_classify_update(const ImageRun *run);

// ---- validate.c ----

bool images_validate(Evaluation *evaluation);

// Gives the evaluation what validations read, and runs them. `run` has been started.
PolicyResult images_run_validations(ImageRun *run);

// ---- required.c ----

// Enforces `validationConfigurations.required` on the images for which a registry could tell.
PolicyResult images_check_required(ImageRun *run);

// The failure for an image that was checked and not verified.
PolicyResult images_not_verified(const ImageRun *run, const ImageRecord *record);

// ---- findings.c ----

// Appends to a message what was found for the images that have failed, or only for `only`.
Str images_add_findings(const ImageRun *run, Str message, const ImageRecord *only);

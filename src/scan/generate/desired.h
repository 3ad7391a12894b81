// scan/generate/desired.h: the objects that a generating policy wants for one stored trigger, with
// their labels. scan/generate/decide.h then compares each with what the cluster has.
#pragma once

#include "scan/background.h"
#include "scan/generate/labels.h"

// A chain of generated objects, each the trigger of the next, ends at this length.
#define GENERATE_MAX_DEPTH 5

// ---- Which triggers count ----

// A point in a cluster's history. Timestamps have whole seconds, so within one second the
// resourceVersion decides.
typedef struct {
    int64_t seconds;
    uint64_t revision; // 0 if it is not known, and all of that second then counts as later
} GenerateMoment;

// These give 0 for what is missing or cannot be read.
int64_t generate_seconds_of(Value timestamp);
uint64_t generate_revision_of(Value object);

// When the policy in this object was written, as far as its managedFields tell. A ConfigMap may
// have gained the policy at any write of its data, so the last one counts.
GenerateMoment generate_written_at(Value source);

// Whether the object shows that it was updated after its creation. It needs its managedFields.
bool generate_was_updated(Value object);

// The requests that the trigger shows to have had since the policy was written, among those that
// the policy runs for: 1 << AdmissionOperation, for each. It needs the trigger's managedFields.
unsigned generate_operations_since(const Policy *policy, Value trigger, GenerateMoment written);

// ---- Evaluating ----

typedef struct {
    KindInfo kind;
    Value object; // as it is to be created
    // The same with its defaults, as far as usher knows them, to compare with a stored object.
    Value decoded;
    // `decoded` without the fields that differ from one evaluation to the next, as with random().
    Value stable;
    Value source;           // the object that it is a clone of; absent for data
    const char *left_alone; // why it must not be written, or NULL
} DesiredObject;

typedef enum {
    DESIRED_NOTHING,    // the trigger does not match, or is gone
    DESIRED_OBJECTS,    // exactly `objects`, which may be none
    DESIRED_LEFT_ALONE, // the trigger is excluded or excepted, so its objects stay as they are
    DESIRED_UNKNOWN,    // there was an error; `objects` has those that came before it
} DesiredOutcome;

typedef struct {
    DesiredOutcome outcome;
    VEC(DesiredObject) objects;
    Diag error;           // for DESIRED_UNKNOWN; it holds no value of a Secret
    bool is_loop;         // the error is that the chain of triggers is too long
    bool has_random_name; // the next evaluation would name other objects
} Desired;

// Evaluates the trigger as each of `operations` in turn, until one gives objects. *out lives in
// `arena`, and may point into the trigger and into what the view gave.
void generate_evaluate(Arena *arena, const ScanPolicy *input, const KindInfo *kind, Value trigger,
                       unsigned operations, Desired *out);

// Tells objects apart, whatever their API version.
Str generate_object_id(Arena *arena, Value object);

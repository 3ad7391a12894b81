// controller/mutate/internal.h: what the files of this folder share.
#pragma once

#include "controller/background/loop_limiter.h"
#include "controller/background/policy_table.h"
#include "controller/background/run_problems.h"
#include "controller/background/state.h"
#include "controller/background/walk.h"
#include "kube/informer.h"
#include "scan/existing.h"

#define MUTATE_MAX_OBJECT_MEMORY (512 * MIB)
// Looked-up objects, new targets and expired exceptions take effect within this time.
#define MUTATE_REPEAT_SECONDS 3600
#define MUTATE_LIST_SUBJECT STR("list")

typedef struct {
    Background *background;
    Controller controller; // its keys are those of the policies
    PolicyTable policies;
    LoopLimiter loops;
    bool has_had_triggers; // otherwise it has no use for the state
} MutateReconciler;

typedef struct MutatePolicy MutatePolicy;

typedef struct {
    MutatePolicy *policy;
    const ServedKind *served;
    Str subject; // of its problem
    KubeInformer *informer;
    bool is_listing;
} MutateWatch;

// One run of a policy over its targets.
typedef struct {
    bool is_active, is_repeat;
    Arena arena;
    Value trigger;  // absent if the run is the same for every trigger
    Value recorded; // the trigger as the run itself has changed it; absent if it has not
    AdmissionOperation operation;
    Value found; // the targets that an expression gave; absent if `walk` lists them
    size_t found_index;
    ObjectWalk walk;
    MapBuilder written; // the targets that it has changed, since a list that fails starts again
    unsigned tries;     // of the current target
    bool has_given_up;  // on some target, for a cause that may pass
    RunProblems problems;
} MutateRun;

struct MutatePolicy {
    PolicyEntry entry;
    MutateReconciler *owner;
    bool has_triggers;
    Str target_selector, watch_selector;
    Str section; // of the state, for the versions of its triggers
    bool is_record_open;
    bool is_waiting; // the last pass has failed, and a change must not cut its back-off short

    // The watched objects are the triggers, or else the targets.
    const ServedKindVec *watched;
    MutateWatch *watches;
    KubeWorkQueue changed; // see mutate_parse_change
    bool wants_listing;
    int64_t listed_at;
    ObjectWalk listing;
    Arena listing_arena;
    MapBuilder listed; // the triggers that the listing has met
    RunProblems problems;

    MutateRun run;
    int64_t repeated_at; // when the last run with no trigger began
};

// What one pass works with.
typedef struct {
    MutatePolicy *self;
    Background *background;
    ScanExisting scan;
    Arena scratch;     // for one object
    bool is_confirmed; // by background_confirm
} MutatePass;

// How the work on one object has ended.
typedef struct {
    enum {
        MUTATE_DONE,
        MUTATE_REFUSED, // trying again would give the same
        MUTATE_FAILED,  // trying again may help, and other objects are not affected
        MUTATE_BLOCKED, // other objects would fail too, as for a missing permission
        MUTATE_REQUEUE, // it must be tried again after `delay_ms`
    } type;
    bool has_written;
    uint64_t delay_ms;
    const char *reason; // for the Event; NULL if the work only waits, which is no problem
    Diag diag;
} MutateOutcome;

// ---- target.c ----

MutateOutcome mutate_target(MutatePass *pass, ExistingTarget target);

// Takes a target out of the reports that is gone, or that the policy would no longer change.
void mutate_withdraw_preview(const MutatePass *pass, Value target);

// The outcome for a decision that is an error, or is unknown.
MutateOutcome mutate_undecided(ScanDecision decision, const Diag *diag);

// ---- run.c ----

// Copies `trigger` and `found`, either of which may be absent.
void mutate_run_start(MutatePolicy *self, Value trigger, AdmissionOperation operation, Value found,
                      bool is_repeat);

// Goes on until the run has ended, must wait, or the pass must yield.
ReconcileResult mutate_run_continue(MutatePass *pass);

// NULL unless the policy's text names the object's kind as a target.
const ServedKind *mutate_served_kind_of(const ServedKindVec *targets, Value object);

void mutate_run_close(MutatePolicy *self);

// ---- triggers.c: what the state says of a policy with triggers. It must be loaded. ----

Str mutate_section_of(Arena *arena, Str policy_key);

// For a preview: the record as a controller that enforces the policy would open it.
typedef struct {
    const Policy *policy;
    const StateStore *state; // NULL if the record would begin anew
    Str section;
    bool is_due, is_listed;
} MutateRecord;

MutateRecord mutate_read_record(const StateStore *state, Arena *arena, const Policy *policy);

// The requests that a listed trigger has had since its last run: 1 << AdmissionOperation, for each.
unsigned mutate_pending_operations(const MutateRecord *record, Arena *arena, Value trigger);

// Begins the policy's record anew if the policy has changed.
MUST_USE bool mutate_open_record(MutatePolicy *self, Arena *arena, Diag *diag);

// Where the copy of an object comes from.
typedef enum {
    MUTATE_LISTED,  // in a page of a list, which may be older than what has been handled since
    MUTATE_FETCHED, // it has just been read
    MUTATE_UPDATED, // likewise, and a watch has seen an update of it
} MutateOrigin;

// Starts a run, or asks for one, if the trigger has changed since its last.
MutateOutcome mutate_trigger(MutatePass *pass, const KindInfo *kind, Value trigger,
                             MutateOrigin origin);
void mutate_forget_trigger(MutatePolicy *self, Arena *arena, Value trigger);

// Called once a listing has met every trigger.
MUST_USE bool mutate_end_listing(MutatePolicy *self, Arena *arena, Diag *diag);

// When the next run is due that only repeats the last. INT64_MAX if the policy has no such runs.
int64_t mutate_repeat_time(const MutatePolicy *self);

// Starts a run with no trigger if one is due, and says whether it has.
bool mutate_start_due_run(MutatePolicy *self, int64_t now);

MUST_USE bool mutate_record_run(MutatePolicy *self, Arena *arena, Diag *diag);

// Keeps usher's own change of an object from triggering the policies that ask for that.
void mutate_note_own_write(MutateReconciler *reconciler, Arena *arena, Value before, Value after);

// Removes the records of the policies that have been deleted.
void mutate_forget_deleted(MutateReconciler *reconciler, Arena *arena);

// ---- watches.c ----

void mutate_watches_start(MutatePolicy *self);
void mutate_watches_stop(MutatePolicy *self);

// A key of `changed`.
typedef struct {
    const ServedKind *served;
    Str namespace_name, name;
    bool is_updated;
} MutateChange;

// `served` is among the policy's `watched`. False if memory has run out.
MUST_USE bool mutate_add_change(MutatePolicy *self, const ServedKind *served, Value object,
                                bool is_updated);
MutateChange mutate_parse_change(const MutatePolicy *self, Str key);

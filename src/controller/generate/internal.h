// controller/generate/internal.h: the parts of the reconciler that generates.
//
// Each generating policy has a GenerateRunner, which watches the policy's triggers and the objects
// that have its labels. The work queue has three forms of key:
//
//     POLICY           policy.c: starts the watches, and then sweeps, which queues every trigger
//     POLICY/TRIGGER   trigger.c: brings one trigger's objects up to date, even if it is gone
//     POLICY/          policy.c: is queued behind the triggers of a sweep, and so marks its end
//
// The cluster does not show when a policy came, or that an object was generated and then deleted.
// records.c keeps that in the state store.
#pragma once

#include "base/linked_list.h"
#include "controller/background/loop_limiter.h"
#include "controller/background/preview.h"
#include "kube/informer.h"
#include "scan/generate/decide.h"

// The reasons of Events.
#define GENERATE_FAILED "GenerateFailed"
#define GENERATE_NAME_IS_TAKEN "GeneratedNameTaken"
#define GENERATE_LOOP "GenerateLoop"

typedef struct {
    Background *background;
    Controller controller;
    ListLink runners, watches;
    LoopLimiter limiter;
    bool has_read_state;
    uint64_t saved_at;

    // preview.c sets these in place of `background`, and runs only passes over triggers.
    BackgroundPreview *preview;
    StateStore *previewed_state;
} Generator;

static inline KubeSession *generator_session(const Generator *generator) {
    return generator->preview ? generator->preview->input->cluster->session
                              : background_session(generator->background);
}

static inline const KubeDiscovery *generator_discovery(const Generator *generator) {
    return generator->preview ? &generator->preview->input->cluster->discovery
                              : background_policies(generator->background)->discovery;
}

static inline FactClient *generator_facts(const Generator *generator) {
    return generator->preview ? generator->preview->input->cluster->facts
                              : background_policies(generator->background)->facts;
}

static inline StateStore *generator_store(const Generator *generator) {
    return generator->preview ? generator->previewed_state
                              : background_store(generator->background);
}

typedef struct GenerateRunner GenerateRunner;

// Policies with the same triggers share a watch of them. A watch of generated objects has one
// owner.
typedef struct {
    ListLink link;
    Generator *generator;
    Arena arena;
    size_t users;
    KubeInformer *informer;
    KindInfo kind;

    Value selector; // of triggers: only those that match it are cached whole
    Str selector_text;

    GenerateRunner *owner; // NULL for triggers
    KubeStore *by_trigger; // the namespace of an entry is a trigger's key, and the name an object's
    bool is_listing;
    bool is_former; // only an earlier version of the policy generated this kind here
} GenerateWatch;

typedef VEC(GenerateWatch *) GenerateWatchVec;

struct GenerateRunner {
    ListLink link;
    Generator *generator;
    Arena arena;
    Str key, section; // Policy.key, and the section of the state store for its triggers
    Str namespace_name;
    const PolicyDialect *dialect;
    GenerateOwner owner;

    // NULL while the policy is not loaded, which does not mean that it has been deleted.
    const Policy *policy;
    Arena policy_arena;
    ScanPolicy input;
    bool knows_when_written;
    GenerateMoment written;
    uint64_t first_revision; // the objects up to this one had their labels before usher came

    Arena watch_arena;
    GenerateWatchVec triggers, outputs;
    Str unserved; // a trigger's resource that the cluster does not serve, if there is one

    bool is_ready; // its record is stored; a sweep follows whenever this becomes true
    bool is_sweeping, wants_sweep;
    bool is_waiting; // some trigger waits for a namespace, or for a name to become free
    uint64_t sweep_started_at, next_sweep_at;

    BackgroundDeletions deletions;
    uint64_t deleted_at;
    bool is_deleted;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `runner` is a name that is being declared
#define FOR_EACH_RUNNER(runner, generator)                                                         \
    for (GenerateRunner *runner = generate_runner_at(generator, (generator)->runners.next);        \
         runner; (runner) = generate_runner_at(generator, (runner)->link.next))
// NOLINTEND(bugprone-macro-parentheses)

static inline GenerateRunner *generate_runner_at(const Generator *generator, ListLink *link) {
    return link == &generator->runners ? NULL : LINKED_LIST_ITEM(link, GenerateRunner, link);
}

// ---- reconciler.c ----

// An empty `trigger` asks for a sweep. It may be called from the loop.
void generate_enqueue(GenerateRunner *runner, Str trigger);

// Saves the state once the queue has emptied, or now if that has taken long.
void generate_save_soon(Generator *generator);

void generate_free_runner(GenerateRunner *runner);

// Sets the problem, or clears it if `diag` is NULL. The policy need not be loaded.
void generate_report(GenerateRunner *runner, Str subject, const char *reason, const Diag *diag);

BackgroundMode generate_mode(const GenerateRunner *runner);

// ---- watches.c ----

// The preferred version of a kind, or NULL.
const KindInfo *generate_find_kind(const Generator *generator, Str group, Str kind);

// The kinds of the policy's triggers or of its objects, but for those that are left alone.
ServedKindVec generate_served_kinds(const GenerateRunner *runner, Arena *arena,
                                    const UsherConfig *config, PolicyAccessRole role);

// For GenerateRunner.unserved.
Str generate_find_unserved(const GenerateRunner *runner, Arena *arena);

// Starts and stops watches, so that the runner has those of its policy, if that is loaded, and one
// for each of `former_kinds`: see GeneratePolicyRecord. False if memory has run out.
MUST_USE bool generate_watch(GenerateRunner *runner, Value former_kinds);

bool generate_watch_is_current(const GenerateWatch *watch);

// Whether the runner knows all its generated objects. If not, *diag says why, unless a watch is
// only starting.
bool generate_knows_outputs(const GenerateRunner *runner, Diag *diag);

// What is cached of a generated object is its apiVersion, its kind, a part of its metadata, and
// these members.
#define CACHED_TRIGGER "trigger" // its key
#define CACHED_TRIGGER_UID "triggerUid"
#define CACHED_SOURCE_UID "sourceUid"
#define CACHED_DIGEST "digest"
#define CACHED_IS_OWN "isOwn" // usher or the policy's engine has written to it
// A trigger is cached whole, unless it has this member.
#define CACHED_IS_PARTIAL "usher.internal/partial"

Value generate_cache_object(Arena *arena, const GeneratedLabels *labels, Value object);

Str generate_digest(Arena *arena, Value object);

// Maps generate_object_id to a copy of each cached object of the trigger.
MapBuilder generate_cached_objects(const GenerateRunner *runner, Arena *arena, Str trigger);

// ---- records.c ----

#define GENERATE_POLICY_SECTION STR("generate") // its keys are those of the policies

// What is needed to clean up after a policy, and to tell which triggers are older than it.
typedef struct {
    bool exists;
    Gvk document_kind, source_kind; // the second is empty for a policy from flags
    Str name, namespace_name;
    bool cleans_up;  // usher acted for it, and its objects are to go when it goes
    bool had_config; // if NAME-config has gone since, the policy went with an uninstall
    GenerateMoment written;
    uint64_t first_revision;
    Value kinds; // a list of [group, kind, namespace], for the objects that it may have to delete
} GeneratePolicyRecord;

// The section of the state store for the triggers of the policy with this key.
Str generate_section_of(Arena *arena, Str key);

// These copy what they read.
GeneratePolicyRecord generate_read_policy(Generator *generator, Arena *arena, Str key);
MUST_USE bool generate_write_policy(GenerateRunner *runner, Arena *arena,
                                    const GeneratePolicyRecord *record, Diag *diag);

// Sets what the record says of the loaded policy and its mode.
void generate_describe_policy(const GenerateRunner *runner, Arena *arena,
                              GeneratePolicyRecord *record);

// Removes the records of the triggers whose keys are not in `kept`.
void generate_forget_triggers(GenerateRunner *runner, Arena *arena, Value kept);

// The two digests are salted with the object's uid, so that they cannot be used to guess a Secret.
typedef struct {
    bool exists;
    Str desired, stored; // what was desired, and what the API server made of that
    enum {
        ADDITIONS_REMOVED,
        ADDITIONS_IMMUTABLE, // the API server refused to remove them
        ADDITIONS_RETURNING, // another controller kept adding them
    } additions;
    Str source_namespace; // of a clone
} GenerateObjectRecord;

typedef struct {
    bool is_older;     // it was created in the same second as the policy, and before it
    bool is_triggered; // the policy has run for it
    bool is_done;      // and has come to the end, when the trigger had the digest `content`
    Str uid, content;  // both are digests
    MapBuilder objects;
} GenerateTriggerRecord;

GenerateTriggerRecord generate_read_trigger(const GenerateRunner *runner, Arena *arena, Str key);

// A record that says nothing is removed.
MUST_USE bool generate_write_trigger(GenerateRunner *runner, Arena *arena, Str key,
                                     const GenerateTriggerRecord *record, Diag *diag);

// `id` is from generate_object_id. A record that does not exist is removed.
GenerateObjectRecord generate_get_object(const GenerateTriggerRecord *trigger, Str id);
void generate_put_object(GenerateTriggerRecord *trigger, Str id, GenerateObjectRecord record);

// Removes the records of all objects but those whose ids are keys of `kept`.
void generate_keep_objects(GenerateTriggerRecord *trigger, Value kept);

Str generate_salted(Arena *arena, Str uid, Str digest);

// ---- policy.c and removal.c ----

// Finds out when the policy was written, unless that is known. It blocks.
MUST_USE bool generate_find_when_written(GenerateRunner *runner, Arena *arena, Diag *diag);

// Sets `written` from the policy's source. It blocks.
MUST_USE bool generate_read_source(GenerateRunner *runner, Arena *arena, KubeObjectRef source,
                                   Diag *diag);

// Adds, to a new record, an object that has the policy's labels already.
void generate_note_earlier_object(const Policy *policy, Value object, GeneratePolicyRecord *record);

ReconcileResult generate_reconcile_policy(GenerateRunner *runner, Arena *arena);
ReconcileResult generate_end_sweep(GenerateRunner *runner);

// For a policy that is not loaded. It may free the runner.
ReconcileResult generate_reconcile_removal(GenerateRunner *runner, Arena *arena);

// ---- trigger.c, writing.c and deleting.c ----

// One pass over one trigger.
typedef struct {
    GenerateRunner *runner;
    Arena *arena;
    BackgroundMode mode;

    Str key;
    GenerateTrigger name;
    const KindInfo *kind; // NULL if the policy no longer has such triggers
    Value trigger;        // absent if it is gone
    MapBuilder cached;    // from generate_cached_objects
    GenerateTriggerRecord record;
    unsigned operations;
    bool is_updated; // the trigger has changed since the record's `content`
    Desired desired;

    bool has_written, is_unfinished;
    ReconcileResult result;
    const char *reason; // of the first problem, or NULL
    Diag problem;
    StrVec previews; // each as "create Secret shop/pull"
} TriggerPass;

ReconcileResult generate_reconcile_trigger(GenerateRunner *runner, Arena *arena, Str key);

// Whether the key has a name, and is in the policy's namespace if the policy has one. A key may
// come from labels, so it can name anything.
bool generate_may_be_trigger(const TriggerPass *pass);

// Whether the key's kind is served, and the policy is known to have no triggers of that kind.
bool generate_has_no_such_triggers(const TriggerPass *pass);

// For a pass that has its members up to `cached`. It reads the trigger's record, and stores none.
void generate_run_pass(TriggerPass *pass);

// From preview.c: takes the place of a write. `stored` is absent for a creation.
void generate_preview_write(TriggerPass *pass, Value stored, const GenerateDecision *decision);

// Notes a problem, unless the pass has one. The second also has the pass tried again.
void trigger_pass_note(TriggerPass *pass, const char *reason, const Diag *diag);
void trigger_pass_fail(TriggerPass *pass, const char *reason, const Diag *diag);

// Leaves the rest to a later pass.
void trigger_pass_postpone(TriggerPass *pass, uint64_t delay_ms);

// Whether the mode allows this write. In warn mode it is previewed.
bool trigger_pass_may_write(TriggerPass *pass, BackgroundAction action, Value object);

// Creates or updates one desired object, if it needs that.
void generate_write_object(TriggerPass *pass, const DesiredObject *desired);

// Deletes those of the trigger's objects that the API server confirms to be unwanted.
void generate_delete_unwanted(TriggerPass *pass);

// Whether another policy labels its objects as this one does, and may have some where it has.
bool generate_has_namesake(const GenerateRunner *runner);

// Whether there is more than its labels to show that a cached object is the policy's. Only then may
// it be deleted.
bool generate_is_proven(const GenerateRunner *runner, const GenerateTriggerRecord *record,
                        Arena *arena, Value cached);

// How long deletions must wait, because a run has stopped at its limit.
uint64_t generate_deletion_delay(GenerateRunner *runner);

// Deletes a cached object if it is still as cached. False if it may still be there. *diag is then
// set, unless the object has changed or the run has stopped.
MUST_USE bool generate_delete(GenerateRunner *runner, Arena *arena, Value cached, Diag *diag);

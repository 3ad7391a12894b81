// controller/status/internal.h: the state that the parts of the status reconciler share.
#pragma once

#include "controller/background/internal.h"

// In case somebody else has changed what was written.
#define STATUS_RESYNC_MS 300000

// An adopted object whose status usher writes.
typedef struct {
    const AdoptedVersion *version;
    const SourceProblem *problem; // why it does not run as written; may be NULL
    const Policy *policy;         // the first part of its policy; may be NULL
} StatusTarget;

// The targets under the current policies.
typedef struct {
    Arena arena;
    VEC(StatusTarget) targets;
    MapBuilder by_key;       // from a source_key to an index in `targets`
    MapBuilder by_policy;    // from a Policy.key to a source_key
    MapBuilder fingerprints; // from a source_key to a hash of all that its status follows from
} StatusTable;

typedef struct {
    Background *background;
    // Until then, a failure that the last leader recorded may just not have been found again.
    uint64_t settled_at;

    // objects.c
    Controller objects; // its keys are those of source_key
    StatusTable *table; // may be NULL
    Arena requested_arena;
    MapBuilder requested_crds; // from the uid of a template to when its CRD was last created

    // summary.c
    Controller summary;
    Arena stored_arena;
    Value stored; // the entries as an earlier leader left them; absent until they are read
    LoggedProblem summary_problem;

    // events.c
    KubeEventRecorder source_events, problem_events;
    const Catalog *reported;
} Status;

// How much longer the reconciler waits before it records that a failure has ended.
uint64_t status_time_to_settle(const Status *status);

MUST_USE bool status_open_objects(Status *status);
void status_follow_objects(Status *status);
void status_note_policy(Status *status, Str policy_key);
void status_close_objects(Status *status);

MUST_USE bool status_open_summary(Status *status);
void status_follow_summary(Status *status);
void status_note_summary(Status *status);

// Each reports what is new among all the current problems of its sort.
void status_report_sources(Status *status);
void status_report_problems(Status *status, Arena *arena);

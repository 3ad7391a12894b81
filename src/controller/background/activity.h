// controller/background/activity.h: what each policy has done since this process became the leader,
// and what is failing. It reads no clock and sends nothing. Memory is bounded for each policy.
#pragma once

#include "base/linked_list.h"
#include "controller/background/background.h"

// Of one policy. Further problems and previews are not recorded.
#define ACTIVITY_MAX_PROBLEMS 20000
#define ACTIVITY_MAX_PREVIEWS 100000
// The oldest problems of a policy, which are logged, get Events and are shown in its status.
#define ACTIVITY_SHOWN_PROBLEMS 5

typedef struct {
    Str subject; // first, because the tree compares it
    ListLink link;
    const char *reason;
    Buf message;
} ActivityProblem;

typedef struct {
    Str key; // the Policy.key, or empty for work that has no policy; first, as above
    Str name;
    const char *kind;
    ListLink link;

    uint64_t done[BACKGROUND_ACTION_COUNT];
    uint64_t previewed[BACKGROUND_ACTION_COUNT]; // distinct objects, in warn mode
    Buf last_action;                             // "deleted Job shop/report"
    int64_t last_action_at, last_run_at;         // in seconds since 1970; 0 for never

    ListLink problems; // the oldest first
    size_t problem_count;

    // Private.
    void *problems_by_subject, *previews; // trees of <search.h>
    uint64_t document_hash;
    bool is_kept;
} PolicyActivity;

// Call linked_list_init on `policies`, and zero the rest.
typedef struct {
    ListLink policies;
    void *by_key;
} ActivityTable;

// "created", "updated" and "deleted".
extern const char *const background_action_names[BACKGROUND_ACTION_COUNT];

// NULL if nothing has been recorded.
PolicyActivity *activity_find(const ActivityTable *table, Str key);

// Finds or makes the record of a policy, which may be NULL. NULL if memory has run out.
PolicyActivity *activity_of(ActivityTable *table, const Policy *policy);

// The record after `activity`, or the first if that is NULL. NULL after the last.
PolicyActivity *activity_next(const ActivityTable *table, const PolicyActivity *activity);
ActivityProblem *activity_next_problem(const PolicyActivity *activity,
                                       const ActivityProblem *problem);

// Drops the records of the policies that `set` lacks, and the previews of those that have changed.
void activity_follow(ActivityTable *table, const PolicySet *set);

void activity_clear(ActivityTable *table);

// These return whether anything has changed.
bool activity_add_preview(PolicyActivity *activity, BackgroundAction action, KubeObjectRef object);
bool activity_set_problem(PolicyActivity *activity, Str subject, const char *reason, Str message);
bool activity_clear_problem(PolicyActivity *activity, Str subject);

// Whether the problem is among the ACTIVITY_SHOWN_PROBLEMS.
bool activity_shows_problem(const PolicyActivity *activity, Str subject);

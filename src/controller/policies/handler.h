// controller/policies/handler.h: the webhook handler of `serve --register`. On a request thread, it
// passes each review to the group that its path names, or to the policy validator.
//
// Two kinds of review need the policies as they are now, so they post a job to the control thread
// and wait for a registration pass that starts after that:
//
// - A review for an unknown group, which another replica may have registered a moment ago.
// - A review of a policy ConfigMap or an adopted object, which is checked with all the others.
//
// If the pass does not come in time for an unknown group, the replica knows that it is *behind*:
// another replica has registered policies that this one cannot read. It then closes its connections
// and is not ready, until a pass has loaded the policies. Losing the API server is no reason for
// that by itself, because all the replicas may lose it together.
#pragma once

#include "base/linked_list.h"
#include "controller/controller.h"
#include "controller/policies/groups.h"

// The jobs that are open. The lists belong to the control thread.
typedef struct {
    const ControllerContext *context;
    Controller *registration;
    ListLink waiting;   // for the next pass to start
    ListLink in_pass;   // for the pass that is under way to load the policies
    ListLink reviewing; // for the API server to say whether usher has the needed permissions
    atomic_size_t open_count, open_bytes;
    uv_timer_t timeout_timer;       // runs while a review waits for its group
    _Atomic uint64_t unready_until; // in monotonic milliseconds; 0 unless the replica is behind
} ReviewJobs;

void review_jobs_open(ReviewJobs *jobs, const ControllerContext *context, Controller *registration);

// Call it after the control queue is closed. `jobs` may be all zero.
void review_jobs_close(ReviewJobs *jobs);

// Call the first before a pass reads anything, and the second once the pass has published its
// groups or has failed. After a failure, `catalog` and `sources` are NULL.
void review_jobs_begin_pass(ReviewJobs *jobs);
void review_jobs_answer(ReviewJobs *jobs, const Catalog *catalog, const PolicySourceVec *sources);

// Whether any review waits for the pass that is under way.
bool review_jobs_are_in_pass(const ReviewJobs *jobs);

// Whether one of those waits for its group, or the replica is behind. If not, the pass may answer
// with a catalog that is older than `sources`.
bool review_jobs_need_groups(const ReviewJobs *jobs);

// From any thread.
bool review_jobs_keep_unready(const ReviewJobs *jobs);

typedef struct {
    WebhookHandler base;
    ReviewJobs *jobs;
    const GroupTable *groups; // NULL until the policies are loaded for the first time
} GroupHandler;

// With no `input`, the handler has no policies and knows no group. NULL if memory has run out.
MUST_USE GroupHandler *group_handler_new(ReviewJobs *jobs, const GroupTableInput *input);

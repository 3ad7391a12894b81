// controller/policies/handler.h: the webhook handler of `serve --register`. On a request thread, it
// passes each review to the group that its path names, or to the policy validator.
//
// Two kinds of review need the ConfigMaps as they are now, so they post a job to the control thread
// and wait for a registration pass that starts after that:
//
// - A review for an unknown group, which another replica may have registered a moment ago.
// - A review of a policy ConfigMap, which must be checked together with all the others.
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
} ReviewJobs;

void review_jobs_open(ReviewJobs *jobs, const ControllerContext *context, Controller *registration);

// Call it after the control queue is closed. `jobs` may be all zero.
void review_jobs_close(ReviewJobs *jobs);

// Call the first before a pass reads anything, and the second once the pass has published its
// groups or has failed. After a failure, `catalog` and `sources` are NULL.
void review_jobs_begin_pass(ReviewJobs *jobs);
void review_jobs_answer(ReviewJobs *jobs, const Catalog *catalog, const PolicySourceVec *sources);

typedef struct {
    WebhookHandler base;
    ReviewJobs *jobs;
    const GroupTable *groups; // NULL until the policies are loaded for the first time
} GroupHandler;

// With no `input`, the handler has no policies and knows no group. NULL if memory has run out.
MUST_USE GroupHandler *group_handler_new(ReviewJobs *jobs, const GroupTableInput *input);

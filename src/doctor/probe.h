// doctor/probe.h: the two ways to try a webhook: a dry run, which takes the API server's true path,
// and a review sent straight to one pod, which shows that webhook's own answer.
//
// `then` may be NULL, and always runs from the loop. *out must stay where it is until then.
#pragma once

#include "doctor/gather.h"

// Creates the request's object, or for an UPDATE patches the stored one with the difference between
// the old object and the new. Other operations are not sent, and *out says so.
void probe_dry_run(Gather *gather, const Request *request, DryRun *out, GatherThen *then,
                   void *data);

// A random UUID.
Str probe_new_uid(Arena *arena);

// "v1" or "v1beta1": the first that the hook lists.
Str probe_review_version(const Hook *hook);

// The review that the API server would send this hook, in the version that it asks for, with a new
// uid and `dryRun: true`.
Value probe_review_of(Arena *arena, const Hook *hook, const Request *request);

// Waits as long as the API server would, or PROBE_TIMEOUT_MS. Nothing is sent to a hook that
// declares side effects.
void probe_review(Gather *gather, const Hook *hook, const Endpoint *endpoint, Value review,
                  DirectReview *out, GatherThen *then, void *data);

// A GET of "/" on any port of an endpoint's pod. `scheme` is "https" or "http".
typedef struct {
    Str namespace_name, pod_name;
    const char *scheme;
    int64_t port;
    uint64_t timeout_ms;
} Knock;

void probe_knock(Gather *gather, Knock knock, Answer *out, GatherThen *then, void *data);

// The GET of `path` through the pod's proxy. *target is what it needs permission for.
KubeRequest probe_proxy_request(Arena *arena, Knock knock, Str path, KubeTarget *target);

// The JSON Patch in an answer: an empty list if it has none, and absent if it cannot be decoded.
Value probe_patch_of(Arena *arena, const Answer *answer);

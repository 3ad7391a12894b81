// doctor/collect/requests.h: the two ways to try a webhook: a dry run, which takes the API server's
// true path, and a review sent straight to one pod, which shows that webhook's own answer.
//
// `then` may be NULL, and always runs from the loop. *out must stay where it is until then.
#pragma once

#include "doctor/collect/collector.h"

// Creates the request's object, or for an UPDATE patches the stored one with the difference between
// the old object and the new. Other operations are not sent, and *out says so.
void doctor_send_dry_run(DoctorCollector *gather, const AdmissionRequest *request,
                         DoctorDryRun *out, DoctorDone *then, void *data);

// A random UUID.
Str doctor_random_uid(Arena *arena);

// "v1" or "v1beta1": the first that the hook lists.
Str doctor_review_version(const DoctorWebhook *hook);

// The review that the API server would send this hook, in the version that it asks for, with a new
// uid and `dryRun: true`.
Value doctor_make_review(Arena *arena, const DoctorWebhook *hook, const AdmissionRequest *request);

// Waits as long as the API server would, or PROBE_TIMEOUT_MS. Nothing is sent to a hook that
// declares side effects.
void doctor_send_review(DoctorCollector *gather, const DoctorWebhook *hook,
                        const DoctorEndpoint *endpoint, Value review, DoctorReview *out,
                        DoctorDone *then, void *data);

// A GET of "/" on any port of an endpoint's pod. `scheme` is "https" or "http".
typedef struct {
    Str namespace_name, pod_name;
    const char *scheme;
    int64_t port;
    uint64_t timeout_ms;
} DoctorProxyTarget;

void doctor_send_proxy_probe(DoctorCollector *gather, DoctorProxyTarget knock,
                             DoctorProxyReply *out, DoctorDone *then, void *data);

// The GET of `path` through the pod's proxy. *target is what it needs permission for.
KubeRequest doctor_proxy_request(Arena *arena, DoctorProxyTarget knock, Str path,
                                 KubeTarget *target);

// The JSON Patch in an answer: an empty list if it has none, and absent if it cannot be decoded.
Value response_patch(Arena *arena, const DoctorProxyReply *answer);

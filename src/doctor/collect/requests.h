// doctor/collect/requests.h: the requests that test a webhook. A dry run makes the API server call
// the webhook as it would for a real write. A proxy probe (a GET) and a direct review (a POST) go
// to one pod through the API server's pods/proxy subresource, and show that pod's own response.
//
// `done` may be NULL, and always runs from the event loop. *out must not move until then.
#pragma once

#include "doctor/collect/collector.h"
#include "doctor/collect/reviews.h"

// The object that the request writes to.
KubeTarget doctor_request_target(const AdmissionRequest *request);

// Sends a dry run that creates the request's object. For an UPDATE it patches the stored object
// with the difference between the old object and the new. Other operations are not sent, and
// out->fetch gives the reason.
void doctor_send_dry_run(DoctorCollector *collector, const AdmissionRequest *request,
                         DoctorDryRun *out, KubeCallback *done, void *data);

// Sends `review` to one pod. Waits for the webhook's timeoutSeconds, but no longer than
// PROBE_TIMEOUT_MS. Nothing is sent if doctor_review_refusal gives a reason.
void doctor_send_review(DoctorCollector *collector, const DoctorWebhook *webhook,
                        const DoctorEndpoint *endpoint, Value review, DoctorReview *out,
                        KubeCallback *done, void *data);

// One port of one pod, to reach through the API server's proxy. `scheme` is "https" or "http".
typedef struct {
    Str namespace_name, pod_name;
    const char *scheme;
    int64_t port;
    uint64_t timeout_ms;
} DoctorProxyTarget;

void doctor_send_proxy_probe(DoctorCollector *collector, DoctorProxyTarget proxy,
                             DoctorProxyReply *out, KubeCallback *done, void *data);

// Builds a GET of `path` through the pod's proxy. *target receives the resource for which the
// request needs permission.
KubeRequest doctor_proxy_request(Arena *arena, DoctorProxyTarget proxy, Str path,
                                 KubeTarget *target);

// explain/cluster.h: the blocking calls that explain makes to a cluster.
//
// These calls send their requests through doctor's collector, and so pass its read-only guard. They
// record a failed request in their results, and leave a full arena for `explain` to report.
// Discovery, the reading of live objects and of usher's policies, and the fact client do not pass
// the guard: they can send only GETs and SubjectAccessReviews.
#pragma once

#include "doctor/collect/collector.h"
#include "explain/explain.h"
#include "facts/client.h"

struct ExplainCluster {
    ExplainAccess access;
    FactClient *facts;
    DoctorEvidence evidence;
    DoctorCollector collector;
    bool has_backends;
};

// An AdmissionReview to send to one of a webhook's pods, and its answer.
typedef struct {
    const DoctorWebhook *webhook;
    const DoctorEndpoint *endpoint; // NULL if nothing is to be sent
    Value sent;
    DoctorReview review;
    Str unconverted; // why the objects cannot be had in the webhook's version, or empty
} ExplainWebhookCall;

// The UserInfo of the kubeconfig's user. Absent if the cluster does not report it.
Value explain_current_user(ExplainCluster *cluster);

// Gets the stored object that the request updates or deletes.
KubeFetched explain_fetch_stored(ExplainCluster *cluster, const AdmissionRequest *request);

// Reads the Services and endpoints of all webhooks, the first time that it is called.
void explain_find_backends(ExplainCluster *cluster);

// Sends the reviews concurrently.
void explain_call_webhooks(ExplainCluster *cluster, ExplainWebhookCall *calls, size_t count);

// `controller` is NULL, or impersonates the controller that would make the request.
void explain_dry_run(ExplainCluster *cluster, KubeSession *controller,
                     const AdmissionRequest *request, DoctorDryRun *out);

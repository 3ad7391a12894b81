// explain/cluster.h: explain's blocking use of a cluster, over doctor/collect/collector.h.
#pragma once

#include "data/build.h"
#include "doctor/collect/collector.h"
#include "explain/explain.h"
#include "facts/client.h"

// A review to send to one of a hook's pods.
typedef struct {
    const DoctorWebhook *hook;
    const DoctorEndpoint *endpoint;
    Value sent;
    DoctorReview review;
} ExplainWebhookCall;

struct ExplainCluster {
    DoctorCollector gather; // first, so that a step can find the rest
    DoctorEvidence evidence;
    ExplainAccess access;
    void *work;         // of the step that is running
    MapBuilder fetched; // by path: its place in `answers`
    VEC(KubeFetched) answers;
    bool has_backends;
    FactClient *facts;
};

// An object, or without a name a list. Each is asked for once.
KubeFetched explain_fetch(ExplainCluster *live, KubeTarget target);

// Creates an access review or a SelfSubjectReview, and gives its status.
KubeFetched explain_create_review(ExplainCluster *live, const char *api_version, const char *kind,
                                  const char *resource, Value spec);

// Reads the Services and endpoints of all hooks, unless that has been done.
void explain_find_backends(ExplainCluster *live);

// Side by side.
void explain_call_webhooks(ExplainCluster *live, ExplainWebhookCall *calls, size_t count);

void explain_dry_run(ExplainCluster *live, const AdmissionRequest *request, DoctorDryRun *out);

// The client reads no Secret.
MUST_USE bool live_open_facts(Arena *arena, KubeSession *session, const KubeDiscovery *discovery,
                              FactClient **out, Diag *diag);

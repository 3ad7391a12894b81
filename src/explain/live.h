// explain/live.h: explain's blocking use of a cluster, over doctor/gather.h.
#pragma once

#include "data/build.h"
#include "doctor/gather.h"
#include "explain/explain.h"

// A review to send to one of a hook's pods.
typedef struct {
    const Hook *hook;
    const Endpoint *endpoint;
    Value sent;
    DirectReview review;
} LiveCall;

struct Live {
    Gather gather; // first, so that a step can find the rest
    Evidence evidence;
    ClusterAccess access;
    void *work;         // of the step that is running
    MapBuilder fetched; // by path: its place in `answers`
    VEC(Fetched) answers;
    bool has_backends;
    Str unanswered; // the first fact that the view could not learn
};

// An object, or without a name a list. Each is asked for once.
Fetched live_fetch(Live *live, KubeTarget target);

// Creates an access review or a SelfSubjectReview, and gives its status.
Fetched live_ask(Live *live, const char *api_version, const char *kind, const char *resource,
                 Value spec);

// Reads the Services and endpoints of all hooks, unless that has been done.
void live_find_backends(Live *live);

// Side by side.
void live_review(Live *live, LiveCall *calls, size_t count);

void live_dry_run(Live *live, const Request *request, DryRun *out);

// It is never pending. It reads no Secret, since a policy could copy one into the object.
ClusterView live_view(Live *live);

// kube/event_recorder.h: creates a Warning Event for each problem that a controller has found.
//
// An Event's name is a digest of its object and its message. So when several replicas report the
// same problem, the API server stores one Event and answers the others with AlreadyExists.
// A recorder belongs to the thread of its client's loop, and sends one Event at a time.
#pragma once

#include "kube/client.h"
#include "kube/object_ref.h"

typedef struct {
    KubeObjectRef object; // with no name, no Event is created, but `is_new` is still set
    const char *reason;
    Str message;  // the recorder escapes what is not printable
    Str identity; // if set, it counts for the name in place of a message that may differ each time
    bool is_new;  // set by kube_event_recorder_report, so that the caller can log each problem once
    bool is_normal; // its type is Normal, and not Warning
} KubeEvent;

// How often an Event has happened, and when.
typedef struct {
    uint64_t id; // if not 0, it makes the Event's name one that no other replica uses
    int64_t count;
    int64_t first, last; // in seconds since 1970
} KubeEventHistory;

// The request that creates the Event, or with `is_stored`, that updates its history and message.
// For Events that repeat, see kube/event_aggregator.h.
KubeRequest kube_event_request(Arena *arena, const KubeEvent *event,
                               const KubeEventHistory *history, bool is_stored);

// Set `client`, and zero the rest.
typedef struct {
    KubeClient *client;

    // Private.
    Arena arena;
    Value reported; // a map from the name of each Event of the last report
    Value unsent;   // a list of Events
    KubeCall *call;
} KubeEventRecorder;

// Takes all the problems that exist now, and creates Events for those that the last report lacked.
void kube_event_recorder_report(KubeEventRecorder *recorder, KubeEvent *events, size_t count);

void kube_event_recorder_close(KubeEventRecorder *recorder);

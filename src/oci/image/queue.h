// oci/image/queue.h: sends the requests of one fetch, within the limits of oci/image/limits.h.
// Private to oci/image.
#pragma once

#include "base/linked_list.h"
#include "oci/client.h"
#include "oci/manifest.h"

// A request that a limit stops gets a reply too, which is a failure. The reply lives in `scratch`,
// which is freed when the handler returns.
typedef void ImageReplyHandler(void *data, const RegistryReply *reply, Arena *scratch);

typedef struct {
    RegistryClient *client;
    Arena *arena; // for the queue's own records
    // Runs when every request has had its reply. It may free the queue, or add requests and start
    // the queue again.
    void (*on_idle)(void *owner);
    void *owner;

    ListLink waiting, waiting_large, in_flight;
    size_t sent, in_flight_count, small_in_flight_count, total_size;
    uint64_t deadline_ms;
} ImageQueue;

// Set the first four members before.
void image_queue_init(ImageQueue *queue);

// These two copy the names, and send nothing yet. If the arena is full they drop the request, so
// the owner must check that before it trusts a result.
void image_queue_add(ImageQueue *queue, RegistryRequest request, ImageReplyHandler *handler,
                     void *data);
// The reply is a failure unless it has the descriptor's size.
void image_queue_add_described(ImageQueue *queue, const Repository *repository,
                               RegistryEndpoint endpoint, const Descriptor *descriptor,
                               ImageReplyHandler *handler, void *data);

// Sends what may be sent now. A handler need not call it. False if nothing is in flight afterwards,
// in which case `on_idle` will not run.
MUST_USE bool image_queue_start(ImageQueue *queue);

// No handler runs afterwards.
void image_queue_cancel(ImageQueue *queue);

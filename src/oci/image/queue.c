#include "oci/image/queue.h"

#include "host/clock.h"
#include "oci/image/limits.h"

// Room for the largest body while its buffer grows, or for the tree of the largest manifest.
#define REPLY_MEMORY_LIMIT (4 * IMAGE_MAX_BLOB_SIZE)

typedef struct {
    ListLink link;
    ImageQueue *queue;
    RegistryRequest request;
    bool has_exact_size; // it is the request's `max_size`
    ImageReplyHandler *handler;
    void *data;
    RegistryCall *call;
    Arena scratch;
} QueuedRequest;

static QueuedRequest *queued_of(ListLink *link) {
    return LINKED_LIST_ITEM(link, QueuedRequest, link);
}

static bool is_large(const QueuedRequest *queued) {
    return queued->has_exact_size && queued->request.max_size > IMAGE_SMALL_SIZE;
}

void image_queue_init(ImageQueue *queue) {
    linked_list_init(&queue->waiting);
    linked_list_init(&queue->waiting_large);
    linked_list_init(&queue->in_flight);
    queue->deadline_ms = clock_monotonic_millis() + IMAGE_MAX_SECONDS * UINT64_C(1000);
}

// Large requests are kept in order of size. The search ends at the limit on requests, since none
// beyond that place is sent, so a long list costs no quadratic work.
static ListLink *place_of_large(ImageQueue *queue, size_t size) {
    ListLink *next = queue->waiting_large.next;
    for (size_t place = queue->sent; next != &queue->waiting_large; next = next->next) {
        if (place++ == IMAGE_MAX_REQUESTS || queued_of(next)->request.max_size > size)
            break;
    }
    return next;
}

static void add(ImageQueue *queue, QueuedRequest wanted) {
    QueuedRequest *queued = ARENA_NEW(queue->arena, QueuedRequest, 1);
    wanted.request.name = str_copy(queue->arena, wanted.request.name);
    wanted.request.next_page = str_copy(queue->arena, wanted.request.next_page);
    if (!queued || queue->arena->exhausted)
        return;
    *queued = wanted;
    queued->queue = queue;
    queued->scratch = arena_make(REPLY_MEMORY_LIMIT);
    linked_list_init(&queued->link);
    // Appending to a link inserts before it.
    ListLink *next =
        is_large(queued) ? place_of_large(queue, queued->request.max_size) : &queue->waiting;
    linked_list_append(next, &queued->link);
}

void image_queue_add(ImageQueue *queue, RegistryRequest request, ImageReplyHandler *handler,
                     void *data) {
    add(queue, (QueuedRequest){.request = request, .handler = handler, .data = data});
}

void image_queue_add_described(ImageQueue *queue, const Repository *repository,
                               RegistryEndpoint endpoint, const Descriptor *descriptor,
                               ImageReplyHandler *handler, void *data) {
    RegistryRequest request = {.repository = repository,
                               .endpoint = endpoint,
                               .name = descriptor->digest,
                               .max_size = descriptor->size};
    add(queue, (QueuedRequest){
                   .request = request, .has_exact_size = true, .handler = handler, .data = data});
}

static void deliver(QueuedRequest *queued, const RegistryReply *reply) {
    queued->handler(queued->data, reply, &queued->scratch);
    arena_free(&queued->scratch);
}

static void on_reply(void *data, const RegistryReply *received) {
    QueuedRequest *queued = data;
    ImageQueue *queue = queued->queue;
    const RegistryRequest *request = &queued->request;
    RegistryReply reply = *received;
    linked_list_remove(&queued->link);
    queue->in_flight_count--;
    queue->small_in_flight_count -= !is_large(queued);
    if (!queued->has_exact_size) {
        // A body that was too long, or broke off, is not in the reply but may have been read.
        bool is_dropped = reply.outcome == REGISTRY_FAILED && reply.status == 200;
        queue->total_size += is_dropped ? request->max_size : reply.body.len;
    } else if (reply.outcome == REGISTRY_OK && reply.body.len != request->max_size) {
        reply.outcome = REGISTRY_FAILED;
        diag_set(&reply.diag, NO_SPAN, "%.*s sent %zu bytes for %.*s, whose descriptor says %zu",
                 STR_ARG(request->repository->registry), reply.body.len, STR_ARG(request->name),
                 request->max_size);
    }
    deliver(queued, &reply);
    if (!image_queue_start(queue))
        queue->on_idle(queue->owner);
}

static bool check_limits(const ImageQueue *queue, const QueuedRequest *queued, Diag *diag) {
    const RegistryRequest *request = &queued->request;
    Str host = request->repository->registry;
    size_t size = queued->has_exact_size ? request->max_size : 0;
    size_t limit =
        request->endpoint == REGISTRY_BLOB ? IMAGE_MAX_BLOB_SIZE : IMAGE_MAX_MANIFEST_SIZE;
    if (size > limit)
        return diag_fail(diag, NO_SPAN, "%.*s on %.*s has %zu bytes, and the limit is %zu MiB",
                         STR_ARG(request->name), STR_ARG(host), size, limit / MIB);
    if (queue->total_size + size > IMAGE_MAX_TOTAL_SIZE)
        return diag_fail(diag, NO_SPAN, "%.*s has more than the limit of %zu MiB about this image",
                         STR_ARG(host), IMAGE_MAX_TOTAL_SIZE / MIB);
    if (queue->sent == IMAGE_MAX_REQUESTS)
        return diag_fail(diag, NO_SPAN,
                         "this image takes more than the limit of %d requests to %.*s",
                         IMAGE_MAX_REQUESTS, STR_ARG(host));
    if (clock_monotonic_millis() > queue->deadline_ms)
        return diag_fail(diag, NO_SPAN, "%.*s took more than the limit of %d s for this image",
                         STR_ARG(host), IMAGE_MAX_SECONDS);
    return true;
}

static bool send_request(ImageQueue *queue, QueuedRequest *queued, Diag *diag) {
    if (!check_limits(queue, queued, diag))
        return false;
    queued->call =
        registry_send(queue->client, &queued->request, &queued->scratch, on_reply, queued);
    if (!queued->call)
        return diag_no_memory(diag);
    linked_list_append(&queue->in_flight, &queued->link);
    queue->sent++;
    queue->in_flight_count++;
    queue->small_in_flight_count += !is_large(queued);
    queue->total_size += queued->has_exact_size ? queued->request.max_size : 0;
    return true;
}

static QueuedRequest *take_next(ImageQueue *queue) {
    // The reply to a small request may lead to more of them.
    bool is_large_next = linked_list_is_empty(&queue->waiting) && queue->small_in_flight_count == 0;
    ListLink *list = is_large_next ? &queue->waiting_large : &queue->waiting;
    if (queue->in_flight_count == IMAGE_MAX_REQUESTS_IN_FLIGHT || linked_list_is_empty(list))
        return NULL;
    QueuedRequest *queued = queued_of(list->next);
    linked_list_remove(&queued->link);
    return queued;
}

bool image_queue_start(ImageQueue *queue) {
    for (QueuedRequest *queued; (queued = take_next(queue));) {
        RegistryReply refusal = {.outcome = REGISTRY_FAILED,
                                 .is_beyond_limit = true,
                                 .is_late = clock_monotonic_millis() > queue->deadline_ms};
        if (!send_request(queue, queued, &refusal.diag))
            deliver(queued, &refusal);
    }
    return queue->in_flight_count > 0;
}

void image_queue_cancel(ImageQueue *queue) {
    while (!linked_list_is_empty(&queue->in_flight)) {
        QueuedRequest *queued = queued_of(queue->in_flight.next);
        linked_list_remove(&queued->link);
        registry_cancel(queued->call);
        arena_free(&queued->scratch);
    }
}

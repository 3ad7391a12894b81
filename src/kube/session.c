#include "kube/session.h"

#include "data/build.h"
#include "kube/openapi.h"
#include "net/client.h"

#define MAX_DOCUMENT_MEMORY (512 * MIB)

struct KubeSession {
    uv_loop_t loop;
    KubeClient *client;
};

static void close_session(void *data) {
    KubeSession *session = data;
    if (session->client)
        kube_client_close(session->client);
    uv_run(&session->loop, UV_RUN_DEFAULT);
    uv_loop_close(&session->loop);
}

bool kube_session_open(Arena *arena, const KubeConfig *config, KubeSession **out, Diag *diag) {
    KubeSession *session = ARENA_NEW(arena, KubeSession, 1);
    if (!session)
        return diag_no_memory(diag);
    int status = uv_loop_init(&session->loop);
    if (status < 0)
        return diag_fail(diag, NO_SPAN, "cannot make an event loop: %s", uv_strerror(status));
    if (!arena_defer(arena, close_session, session))
        return diag_no_memory(diag);
    *out = session;
    return kube_client_open(&session->loop, config, &session->client, diag);
}

// One turn of the loop brings its clock up to date, and notices connections that the server has
// closed since it last ran.
KubeClient *kube_session_client(KubeSession *session) {
    uv_run(&session->loop, UV_RUN_NOWAIT);
    return session->client;
}

typedef struct {
    uv_prepare_t handle;
    const bool *until;
} SessionWaiter;

// A flag that a timer sets must keep the same turn of the loop from going to sleep.
static void stop_if_done(uv_prepare_t *handle) {
    if (*((SessionWaiter *)handle)->until)
        uv_stop(handle->loop);
}

void kube_session_wait(KubeSession *session, const bool *until) {
    SessionWaiter waiter = {.until = until};
    uv_prepare_init(&session->loop, &waiter.handle);
    uv_prepare_start(&waiter.handle, stop_if_done);
    while (!*until)
        uv_run(&session->loop, UV_RUN_ONCE);
    uv_close((uv_handle_t *)&waiter.handle, NULL);
    uv_run(&session->loop, UV_RUN_NOWAIT); // frees the finished calls, and lets go of `waiter`
}

typedef struct {
    KubeClient *client;
    Arena *arena;
    const KubeRequest *requests;
    KubeReply *replies;
    size_t count, started, answered;
    bool finished;
    void (*progress)(void *data, size_t index);
    void *data;
} Batch;

// One of the places in which a batch's requests take turns, so that none of them spends its
// deadline in a queue.
typedef struct {
    Batch *batch;
    size_t index;
} Lane;

static void record(const Lane *lane, const KubeReply *reply) {
    Batch *batch = lane->batch;
    batch->replies[lane->index] = *reply;
    batch->finished = ++batch->answered == batch->count;
    if (batch->progress)
        batch->progress(batch->data, lane->index);
}

static void start_next(Lane *lane);

static void on_reply(void *data, const KubeReply *reply) {
    record(data, reply);
    start_next(data);
}

static void start_next(Lane *lane) {
    Batch *batch = lane->batch;
    while (batch->started < batch->count) {
        lane->index = batch->started++;
        if (kube_send(batch->client, &batch->requests[lane->index], batch->arena, on_reply, lane))
            return;
        record(lane, &(KubeReply){.error.message = "out of memory"});
    }
}

void kube_session_send_all(KubeSession *session, Arena *arena, const KubeRequest *requests,
                           size_t count, KubeReply *out, void (*progress)(void *data, size_t index),
                           void *data) {
    Batch batch = {
        kube_session_client(session), arena,       requests, out, count, .finished = count == 0,
        .progress = progress,         .data = data};
    Lane lanes[HTTP_CLIENT_MAX_CALLS];
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        lanes[i].batch = &batch;
        start_next(&lanes[i]);
    }
    kube_session_wait(session, &batch.finished);
}

void kube_session_send(KubeSession *session, Arena *arena, const KubeRequest *request,
                       KubeReply *out) {
    *out = (KubeReply){0};
    kube_session_send_all(session, arena, request, 1, out, NULL, NULL);
}

static bool call(KubeSession *session, Arena *arena, const KubeRequest *request, bool may_be_absent,
                 Value *out, Diag *diag) {
    KubeReply reply;
    kube_session_send(session, arena, request, &reply);
    if (out)
        *out = reply.ok ? reply.json : NO_VALUE;
    if (reply.ok || (may_be_absent && kube_is_not_found(&reply)))
        return true;
    *diag = reply.error;
    return false;
}

bool kube_session_call(KubeSession *session, Arena *arena, const KubeRequest *request, Value *out,
                       Diag *diag) {
    return call(session, arena, request, false, out, diag);
}

bool kube_session_get(KubeSession *session, Arena *arena, KubeTarget target, Value *out,
                      Diag *diag) {
    KubeRequest request = kube_get(arena, target);
    return call(session, arena, &request, true, out, diag);
}

bool kube_session_page(KubeSession *session, Arena *arena, KubePager *pager, Value *out,
                       Diag *diag) {
    KubeRequest request = kube_pager_request(arena, pager);
    KubeReply reply;
    kube_session_send(session, arena, &request, &reply);
    return kube_pager_take(arena, pager, &reply, out, diag);
}

bool kube_session_list(KubeSession *session, Arena *arena, KubeTarget target, Str label_selector,
                       Value *out, Diag *diag) {
    KubePager pager = {target, label_selector, .may_span_snapshots = true};
    ListBuilder all = {.arena = arena};
    Value page;
    while (!pager.finished && kube_session_page(session, arena, &pager, &page, diag)) {
        for (size_t i = 0; i < value_item_count(page); i++)
            list_add(&all, page.items[i]);
    }
    bool finished = pager.finished;
    kube_pager_free(&pager);
    *out = list_finish(&all);
    return finished && (!arena->exhausted || diag_no_memory(diag));
}

typedef struct {
    KubeChange *change;
    void *data;
    KubeReply *reply;
    bool finished;
} Updating;

static bool change_object(void *data, Arena *arena, Value current, Value *patch, Diag *diag) {
    const Updating *updating = data;
    return updating->change(updating->data, arena, current, patch, diag);
}

static void on_updated(void *data, const KubeReply *reply) {
    Updating *updating = data;
    *updating->reply = *reply;
    updating->finished = true;
}

void kube_session_update(KubeSession *session, Arena *arena, KubeTarget target, KubeChange *change,
                         void *data, KubeReply *out) {
    Updating updating = {change, data, out};
    *out = (KubeReply){.error.message = "the memory limit was reached"};
    if (kube_update(kube_session_client(session), arena, target, change_object, on_updated,
                    &updating))
        kube_session_wait(session, &updating.finished);
}

typedef struct {
    KubeDiscovery *out;
    Diag *diag;
    bool finished, found;
} DiscoveryWait;

static void on_discovered(void *data, const KubeDiscovery *discovery, const Diag *error) {
    DiscoveryWait *discovering = data;
    discovering->finished = true;
    discovering->found = discovery != NULL;
    if (discovery)
        *discovering->out = *discovery;
    else
        *discovering->diag = error ? *error : (Diag){.message = "GET /apis: 304 Not Modified"};
}

bool kube_session_discover(KubeSession *session, Arena *arena, KubeDiscovery *out, Diag *diag) {
    DiscoveryWait discovering = {out, diag};
    if (!kube_discover(kube_session_client(session), arena, STR(""), on_discovered, &discovering))
        return diag_no_memory(diag);
    kube_session_wait(session, &discovering.finished);
    return discovering.found;
}

bool kube_session_schema(KubeSession *session, Arena *arena, Gvk gvk, const Schema **out,
                         Diag *diag) {
    Arena scratch = arena_make(MAX_DOCUMENT_MEMORY);
    KubeRequest request = {.path = STR(KUBE_OPENAPI_INDEX)};
    Value index, document;
    *out = NULL;
    bool ok = call(session, &scratch, &request, true, &index, diag);
    request.path = kube_openapi_path(&scratch, index, gvk);
    if (ok && request.path.len)
        ok = call(session, &scratch, &request, false, &document, diag) &&
             schema_from_openapi(arena, document, gvk, out, diag);
    arena_free(&scratch);
    return ok;
}

#include "doctor/collect/collector.h"

#include "data/build.h"
#include "doctor/collect/read_only_guard.h"

// A burst of requests, each on a new connection, would slow the API server and spoil the probes'
// timing. But a probe may hang for seconds at no cost, so after a tick it gives up its place.
#define PLACES 16
#define TICK_MS 300
#define MAX_IN_FLIGHT 128
#define OPTIONAL_TIMEOUT_MS 3000
#define MAX_PAGE_MEMORY (1024 * MIB)

typedef struct Pending Pending;
struct Pending {
    DoctorCollector *gather;
    KubeRequest request;
    Arena *reply_arena;
    DoctorReplied *replied;
    void *data;
    size_t tick; // in which it was sent
    Pending *next;
};

typedef struct {
    uv_timer_t timer;
    DoctorCollector *gather;
    const bool *needless;
    DoctorDone *then;
    void *data;
} Later;

struct DoctorCollectorState {
    KubeClient *client;
    DoctorStage stage;
    Pending *first, *last; // waiting for their turn
    size_t in_flight, holds, started, ended;
    uv_timer_t ticker;
    size_t tick, places_taken;
    VEC(Later *) laters;
    bool idle, failed;
    Diag failure;
};

static const char *const stage_names[COLLECT_STAGE_COUNT] = {"reading the configuration",
                                                             "reading Services and pods",
                                                             "reading metrics",
                                                             "probing webhooks",
                                                             "following up",
                                                             "concluding"};

void collector_hold(DoctorCollector *gather) {
    gather->state->holds++;
    gather->state->idle = false;
}

void collector_release(DoctorCollector *gather) {
    DoctorCollectorState *state = gather->state;
    if (--state->holds > 0)
        return;
    for (size_t i = 0; i < state->laters.len; i++)
        uv_close((uv_handle_t *)&state->laters.items[i]->timer, NULL);
    state->laters.len = 0;
    state->idle = true;
}

uv_loop_t *collector_loop(const DoctorCollector *gather) {
    return kube_client_loop(gather->state->client);
}

KubeClient *collector_client(const DoctorCollector *gather) {
    return gather->state->client;
}

void collector_fail(DoctorCollector *gather, const Diag *why) {
    if (!gather->state->failed)
        gather->state->failure = *why;
    gather->state->failed = true;
}

static void send_waiting(DoctorCollector *gather);

static void on_reply(void *data, const KubeReply *reply) {
    Pending *pending = data;
    DoctorCollector *gather = pending->gather;
    DoctorCollectorState *state = gather->state;
    KubeReply given = *reply;
    if (pending->request.invalid)
        diag_set(&given.error, NO_SPAN, "%s", pending->request.invalid);
    state->in_flight--;
    state->places_taken -= pending->tick == state->tick;
    state->ended++;
    pending->replied(gather, pending->data, &given);
    if (gather->progress)
        gather->progress(gather->progress_data, stage_names[state->stage], state->ended,
                         state->started);
    send_waiting(gather);
    collector_release(gather);
}

static void send_waiting(DoctorCollector *gather) {
    DoctorCollectorState *state = gather->state;
    while (state->first && state->places_taken < PLACES && state->in_flight < MAX_IN_FLIGHT) {
        Pending *pending = state->first;
        state->first = pending->next;
        if (kube_send(state->client, &pending->request, pending->reply_arena, on_reply, pending)) {
            state->in_flight++;
            state->places_taken++;
            pending->tick = state->tick;
        } else {
            collector_fail(gather, &(Diag){.message = "out of memory"});
            collector_release(gather);
        }
    }
}

static void on_tick(uv_timer_t *timer) {
    DoctorCollector *gather = timer->data;
    gather->state->tick++;
    gather->state->places_taken = 0;
    send_waiting(gather);
}

static void enqueue(DoctorCollector *gather, const KubeRequest *request, Arena *reply_arena,
                    DoctorReplied *replied, void *data) {
    DoctorCollectorState *state = gather->state;
    Pending *pending = ARENA_NEW(gather->arena, Pending, 1);
    if (!pending || gather->arena->exhausted)
        return;
    *pending = (Pending){gather, *request, reply_arena, replied, data};
    pending->request.long_lived = true; // in the client's queue its deadline would run
    if (!request->invalid)
        pending->request.invalid =
            read_only_guard_refusal(request, gather->evidence->options.read_only);
    *(state->first ? &state->last->next : &state->first) = pending;
    state->last = pending;
    state->started++;
    collector_hold(gather);
    send_waiting(gather);
}

void collector_send(DoctorCollector *gather, const KubeRequest *request, DoctorReplied *replied,
                    void *data) {
    enqueue(gather, request, gather->arena, replied, data);
}

void collector_send_transient(DoctorCollector *gather, const KubeRequest *request,
                              DoctorReplied *replied, void *data) {
    enqueue(gather, request, NULL, replied, data);
}

static void on_later(uv_timer_t *timer) {
    const Later *later = timer->data;
    if (!*later->needless)
        later->then(later->gather, later->data);
}

void collector_after(DoctorCollector *gather, uint64_t delay_ms, const bool *needless,
                     DoctorDone *then, void *data) {
    Later *later = ARENA_NEW(gather->arena, Later, 1);
    if (!later || !VEC_PUSH(gather->arena, &gather->state->laters, later))
        return;
    *later = (Later){.gather = gather, needless, then, data};
    uv_timer_init(collector_loop(gather), &later->timer);
    later->timer.data = later;
    uv_timer_start(&later->timer, on_later, delay_ms, 0);
}

bool collector_run(DoctorCollector *gather, const DoctorStep *steps, size_t count, Diag *diag) {
    DoctorCollectorState state = {kube_session_client(gather->session)};
    gather->state = &state;
    uv_timer_init(collector_loop(gather), &state.ticker);
    state.ticker.data = gather;
    uv_timer_start(&state.ticker, on_tick, TICK_MS, TICK_MS);
    for (; state.stage < COLLECT_STAGE_COUNT && !state.failed && !gather->arena->exhausted;
         state.stage++) {
        state.started = state.ended = 0;
        collector_hold(gather);
        for (size_t i = 0; i < count; i++)
            if (steps[i].stage == state.stage)
                steps[i].start(gather);
        collector_release(gather);
        kube_session_wait(gather->session, &state.idle);
    }
    uv_close((uv_handle_t *)&state.ticker, NULL);
    kube_session_wait(gather->session, &(bool){true}); // lets go of the ticker
    gather->state = NULL;
    if (state.failed)
        *diag = state.failure;
    return gather->arena->exhausted ? diag_no_memory(diag) : !state.failed;
}

// ---- Objects and lists ----

KubeFetchStatus collector_status(DoctorCollector *gather, const KubeReply *reply, const char *verb,
                                 KubeTarget target) {
    if (reply->ok)
        return (KubeFetchStatus){KUBE_FETCH_OK};
    if (kube_is_not_found(reply))
        return (KubeFetchStatus){KUBE_FETCH_NOT_FOUND, str_copy(gather->arena, reply->message)};
    if (reply->status != 403)
        return kube_fetch_failed(str_copy(gather->arena, str_from(reply->error.message)));
    return kube_fetch_failed(
        str_format(gather->arena, "needs %s on %.*s%s%.*s%s%.*s%s%.*s", verb,
                   STR_ARG(target.resource), target.group.len ? "." : "", STR_ARG(target.group),
                   target.subresource.len ? "/" : "", STR_ARG(target.subresource),
                   target.namespace_name.len ? " in " : "", STR_ARG(target.namespace_name)));
}

typedef struct {
    DoctorListing listing;
    KubeFetched *out;
    DoctorDone *then;
    void *data;
    KubePager pager;
    ListBuilder kept;
    size_t seen;
} Fetch;

static Fetch *fetch_new(DoctorCollector *gather, const DoctorListing *listing, KubeFetched *out,
                        DoctorDone *then, void *data) {
    Fetch *call = ARENA_NEW(gather->arena, Fetch, 1);
    if (call)
        *call = (Fetch){*listing, out, then, data, .kept.arena = gather->arena};
    return call;
}

static void on_object(DoctorCollector *gather, void *data, const KubeReply *reply) {
    const Fetch *call = data;
    *call->out = (KubeFetched){collector_status(gather, reply, "get", call->listing.target),
                               reply->ok ? reply->json : NO_VALUE};
    if (call->then)
        call->then(gather, call->data);
}

void collector_get(DoctorCollector *gather, KubeTarget target, KubeFetched *out, DoctorDone *then,
                   void *data) {
    Fetch *call = fetch_new(gather, &(DoctorListing){target}, out, then, data);
    KubeRequest request = kube_get(gather->arena, target);
    if (call)
        collector_send(gather, &request, on_object, call);
}

static KubeFetchStatus take_page(DoctorCollector *gather, Fetch *call, const KubeReply *reply) {
    Arena scratch = arena_make(MAX_PAGE_MEMORY);
    Value page = NO_VALUE;
    Diag diag = {0};
    KubeFetchStatus fetch = {KUBE_FETCH_OK};
    if (!kube_pager_take(&scratch, &call->pager, reply, &page, &diag))
        fetch = reply->ok ? kube_fetch_failed(str_copy(gather->arena, str_from(diag.message)))
                          : collector_status(gather, reply, "list", call->listing.target);
    for (size_t i = 0; i < value_item_count(page); i++, call->seen++) {
        Value item = page.items[i];
        item = call->listing.keep ? call->listing.keep(&scratch, item) : item;
        if (value_exists(item))
            list_add(&call->kept, value_copy(gather->arena, item));
    }
    if (scratch.exhausted)
        fetch = kube_fetch_failed(STR("a page of the list needs too much memory"));
    arena_free(&scratch);
    return fetch;
}

static void ask_for_page(DoctorCollector *gather, Fetch *call);

static void on_page(DoctorCollector *gather, void *data, const KubeReply *reply) {
    Fetch *call = data;
    KubeFetchStatus fetch = take_page(gather, call, reply);
    bool more = fetch.state == KUBE_FETCH_OK && !call->pager.finished;
    if (more && (call->listing.most == 0 || call->seen < call->listing.most)) {
        ask_for_page(gather, call);
        return;
    }
    *call->out = (KubeFetched){fetch, list_finish(&call->kept), .partial = more};
    if (call->then)
        call->then(gather, call->data);
}

static void ask_for_page(DoctorCollector *gather, Fetch *call) {
    KubeRequest request = kube_pager_request(gather->arena, &call->pager);
    if (call->listing.is_optional) {
        request.timeout_ms = OPTIONAL_TIMEOUT_MS;
        request.once = true;
    }
    collector_send_transient(gather, &request, on_page, call);
}

void collector_list(DoctorCollector *gather, const DoctorListing *listing, KubeFetched *out,
                    DoctorDone *then, void *data) {
    Fetch *call = fetch_new(gather, listing, out, then, data);
    if (!call)
        return;
    size_t page_size = listing->page_size ? listing->page_size : KUBE_PAGE_SIZE;
    call->pager = (KubePager){listing->target,
                              listing->label_selector,
                              listing->field_selector,
                              listing->most ? size_min(page_size, listing->most) : page_size,
                              .may_span_snapshots = true,
                              .resource_version = buf_in(gather->arena),
                              .token = buf_in(gather->arena)};
    ask_for_page(gather, call);
}

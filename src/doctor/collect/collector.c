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
    DoctorCollector *collector;
    KubeRequest request;
    Arena *reply_arena;
    DoctorReplied *replied;
    void *data;
    size_t tick; // in which it was sent
    Pending *next;
};

typedef struct {
    uv_timer_t timer;
    DoctorCollector *collector;
    const bool *needless;
    DoctorDone *done;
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

void collector_hold(DoctorCollector *collector) {
    collector->state->holds++;
    collector->state->idle = false;
}

void collector_release(DoctorCollector *collector) {
    DoctorCollectorState *state = collector->state;
    if (--state->holds > 0)
        return;
    for (size_t i = 0; i < state->laters.len; i++)
        uv_close((uv_handle_t *)&state->laters.items[i]->timer, NULL);
    state->laters.len = 0;
    state->idle = true;
}

uv_loop_t *collector_loop(const DoctorCollector *collector) {
    return kube_client_loop(collector->state->client);
}

KubeClient *collector_client(const DoctorCollector *collector) {
    return collector->state->client;
}

void collector_fail(DoctorCollector *collector, const Diag *why) {
    if (!collector->state->failed)
        collector->state->failure = *why;
    collector->state->failed = true;
}

static void send_waiting(DoctorCollector *collector);

static void on_reply(void *data, const KubeReply *reply) {
    Pending *pending = data;
    DoctorCollector *collector = pending->collector;
    DoctorCollectorState *state = collector->state;
    KubeReply given = *reply;
    if (pending->request.invalid)
        diag_set(&given.error, NO_SPAN, "%s", pending->request.invalid);
    state->in_flight--;
    state->places_taken -= pending->tick == state->tick;
    state->ended++;
    pending->replied(collector, pending->data, &given);
    if (collector->progress)
        collector->progress(collector->progress_data, stage_names[state->stage], state->ended,
                            state->started);
    send_waiting(collector);
    collector_release(collector);
}

static void send_waiting(DoctorCollector *collector) {
    DoctorCollectorState *state = collector->state;
    while (state->first && state->places_taken < PLACES && state->in_flight < MAX_IN_FLIGHT) {
        Pending *pending = state->first;
        state->first = pending->next;
        if (kube_send(state->client, &pending->request, pending->reply_arena, on_reply, pending)) {
            state->in_flight++;
            state->places_taken++;
            pending->tick = state->tick;
        } else {
            collector_fail(collector, &(Diag){.message = "out of memory"});
            collector_release(collector);
        }
    }
}

static void on_tick(uv_timer_t *timer) {
    DoctorCollector *collector = timer->data;
    collector->state->tick++;
    collector->state->places_taken = 0;
    send_waiting(collector);
}

static void enqueue(DoctorCollector *collector, const KubeRequest *request, Arena *reply_arena,
                    DoctorReplied *replied, void *data) {
    DoctorCollectorState *state = collector->state;
    Pending *pending = ARENA_NEW(collector->arena, Pending, 1);
    if (!pending || collector->arena->exhausted)
        return;
    *pending = (Pending){collector, *request, reply_arena, replied, data};
    pending->request.long_lived = true; // in the client's queue its deadline would run
    if (!request->invalid)
        pending->request.invalid =
            read_only_guard_refusal(request, collector->evidence->options.read_only);
    *(state->first ? &state->last->next : &state->first) = pending;
    state->last = pending;
    state->started++;
    collector_hold(collector);
    send_waiting(collector);
}

void collector_send(DoctorCollector *collector, const KubeRequest *request, DoctorReplied *replied,
                    void *data) {
    enqueue(collector, request, collector->arena, replied, data);
}

void collector_send_transient(DoctorCollector *collector, const KubeRequest *request,
                              DoctorReplied *replied, void *data) {
    enqueue(collector, request, NULL, replied, data);
}

static void on_later(uv_timer_t *timer) {
    const Later *later = timer->data;
    if (!*later->needless)
        later->done(later->collector, later->data);
}

void collector_after(DoctorCollector *collector, uint64_t delay_ms, const bool *needless,
                     DoctorDone *done, void *data) {
    Later *later = ARENA_NEW(collector->arena, Later, 1);
    if (!later || !VEC_PUSH(collector->arena, &collector->state->laters, later))
        return;
    *later = (Later){.collector = collector, needless, done, data};
    uv_timer_init(collector_loop(collector), &later->timer);
    later->timer.data = later;
    uv_timer_start(&later->timer, on_later, delay_ms, 0);
}

bool collector_run(DoctorCollector *collector, const DoctorStep *steps, size_t count, Diag *diag) {
    DoctorCollectorState state = {kube_session_client(collector->session)};
    collector->state = &state;
    uv_timer_init(collector_loop(collector), &state.ticker);
    state.ticker.data = collector;
    uv_timer_start(&state.ticker, on_tick, TICK_MS, TICK_MS);
    for (; state.stage < COLLECT_STAGE_COUNT && !state.failed && !collector->arena->exhausted;
         state.stage++) {
        state.started = state.ended = 0;
        collector_hold(collector);
        for (size_t i = 0; i < count; i++)
            if (steps[i].stage == state.stage)
                steps[i].start(collector);
        collector_release(collector);
        kube_session_wait(collector->session, &state.idle);
    }
    uv_close((uv_handle_t *)&state.ticker, NULL);
    kube_session_wait(collector->session, &(bool){true}); // lets go of the ticker
    collector->state = NULL;
    if (state.failed)
        *diag = state.failure;
    return collector->arena->exhausted ? diag_no_memory(diag) : !state.failed;
}

// ---- Objects and lists ----

KubeFetchStatus collector_status(DoctorCollector *collector, const KubeReply *reply,
                                 const char *verb, KubeTarget target) {
    if (reply->ok)
        return (KubeFetchStatus){KUBE_FETCH_OK};
    if (kube_is_not_found(reply))
        return (KubeFetchStatus){KUBE_FETCH_NOT_FOUND, str_copy(collector->arena, reply->message)};
    if (reply->status != 403)
        return kube_fetch_failed(str_copy(collector->arena, str_from(reply->error.message)));
    return kube_fetch_failed(
        str_format(collector->arena, "needs %s on %.*s%s%.*s%s%.*s%s%.*s", verb,
                   STR_ARG(target.resource), target.group.len ? "." : "", STR_ARG(target.group),
                   target.subresource.len ? "/" : "", STR_ARG(target.subresource),
                   target.namespace_name.len ? " in " : "", STR_ARG(target.namespace_name)));
}

typedef struct {
    DoctorListing listing;
    KubeFetched *out;
    DoctorDone *done;
    void *data;
    KubePager pager;
    ListBuilder kept;
    size_t seen;
} Fetch;

static Fetch *fetch_new(DoctorCollector *collector, const DoctorListing *listing, KubeFetched *out,
                        DoctorDone *done, void *data) {
    Fetch *call = ARENA_NEW(collector->arena, Fetch, 1);
    if (call)
        *call = (Fetch){*listing, out, done, data, .kept.arena = collector->arena};
    return call;
}

static void on_object(DoctorCollector *collector, void *data, const KubeReply *reply) {
    const Fetch *call = data;
    *call->out = (KubeFetched){collector_status(collector, reply, "get", call->listing.target),
                               reply->ok ? reply->json : NO_VALUE};
    if (call->done)
        call->done(collector, call->data);
}

void collector_get(DoctorCollector *collector, KubeTarget target, KubeFetched *out,
                   DoctorDone *done, void *data) {
    Fetch *call = fetch_new(collector, &(DoctorListing){target}, out, done, data);
    KubeRequest request = kube_get(collector->arena, target);
    if (call)
        collector_send(collector, &request, on_object, call);
}

static KubeFetchStatus take_page(DoctorCollector *collector, Fetch *call, const KubeReply *reply) {
    Arena scratch = arena_make(MAX_PAGE_MEMORY);
    Value page = NO_VALUE;
    Diag diag = {0};
    KubeFetchStatus fetch = {KUBE_FETCH_OK};
    if (!kube_pager_take(&scratch, &call->pager, reply, &page, &diag))
        fetch = reply->ok ? kube_fetch_failed(str_copy(collector->arena, str_from(diag.message)))
                          : collector_status(collector, reply, "list", call->listing.target);
    for (size_t i = 0; i < value_item_count(page); i++, call->seen++) {
        Value item = page.items[i];
        item = call->listing.keep ? call->listing.keep(&scratch, item) : item;
        if (value_exists(item))
            list_add(&call->kept, value_copy(collector->arena, item));
    }
    if (scratch.exhausted)
        fetch = kube_fetch_failed(STR("a page of the list needs too much memory"));
    arena_free(&scratch);
    return fetch;
}

static void ask_for_page(DoctorCollector *collector, Fetch *call);

static void on_page(DoctorCollector *collector, void *data, const KubeReply *reply) {
    Fetch *call = data;
    KubeFetchStatus fetch = take_page(collector, call, reply);
    bool more = fetch.state == KUBE_FETCH_OK && !call->pager.finished;
    if (more && (call->listing.most == 0 || call->seen < call->listing.most)) {
        ask_for_page(collector, call);
        return;
    }
    *call->out = (KubeFetched){fetch, list_finish(&call->kept), .partial = more};
    if (call->done)
        call->done(collector, call->data);
}

static void ask_for_page(DoctorCollector *collector, Fetch *call) {
    KubeRequest request = kube_pager_request(collector->arena, &call->pager);
    if (call->listing.is_optional) {
        request.timeout_ms = OPTIONAL_TIMEOUT_MS;
        request.once = true;
    }
    collector_send_transient(collector, &request, on_page, call);
}

void collector_list(DoctorCollector *collector, const DoctorListing *listing, KubeFetched *out,
                    DoctorDone *done, void *data) {
    Fetch *call = fetch_new(collector, listing, out, done, data);
    if (!call)
        return;
    size_t page_size = listing->page_size ? listing->page_size : KUBE_PAGE_SIZE;
    call->pager = (KubePager){listing->target,
                              listing->label_selector,
                              listing->field_selector,
                              listing->most ? size_min(page_size, listing->most) : page_size,
                              .may_span_snapshots = true,
                              .resource_version = buf_in(collector->arena),
                              .token = buf_in(collector->arena)};
    ask_for_page(collector, call);
}

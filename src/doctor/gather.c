#include "doctor/gather.h"

#include "data/build.h"
#include "doctor/gate.h"

// A burst of requests, each on a new connection, would slow the API server and spoil the probes'
// timing. But a probe may hang for seconds at no cost, so after a tick it gives up its place.
#define PLACES 16
#define TICK_MS 300
#define MAX_IN_FLIGHT 128
#define OPTIONAL_TIMEOUT_MS 3000
#define MAX_PAGE_MEMORY (1024 * MIB)

typedef struct Pending Pending;
struct Pending {
    Gather *gather;
    KubeRequest request;
    Arena *reply_arena;
    GatherReplied *replied;
    void *data;
    size_t tick; // in which it was sent
    Pending *next;
};

typedef struct {
    uv_timer_t timer;
    Gather *gather;
    const bool *needless;
    GatherThen *then;
    void *data;
} Later;

struct GatherState {
    KubeClient *client;
    Stage stage;
    Pending *first, *last; // waiting for their turn
    size_t in_flight, holds, started, ended;
    uv_timer_t ticker;
    size_t tick, places_taken;
    VEC(Later *) laters;
    bool idle, failed;
    Diag failure;
};

static const char *const stage_names[STAGE_COUNT] = {"reading the configuration",
                                                     "reading Services and pods",
                                                     "reading metrics",
                                                     "probing webhooks",
                                                     "following up",
                                                     "concluding"};

void gather_hold(Gather *gather) {
    gather->state->holds++;
    gather->state->idle = false;
}

void gather_release(Gather *gather) {
    GatherState *state = gather->state;
    if (--state->holds > 0)
        return;
    for (size_t i = 0; i < state->laters.len; i++)
        uv_close((uv_handle_t *)&state->laters.items[i]->timer, NULL);
    state->laters.len = 0;
    state->idle = true;
}

uv_loop_t *gather_loop(const Gather *gather) {
    return kube_client_loop(gather->state->client);
}

KubeClient *gather_client(const Gather *gather) {
    return gather->state->client;
}

void gather_fail(Gather *gather, const Diag *why) {
    if (!gather->state->failed)
        gather->state->failure = *why;
    gather->state->failed = true;
}

static void send_waiting(Gather *gather);

static void on_reply(void *data, const KubeReply *reply) {
    Pending *pending = data;
    Gather *gather = pending->gather;
    GatherState *state = gather->state;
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
    gather_release(gather);
}

static void send_waiting(Gather *gather) {
    GatherState *state = gather->state;
    while (state->first && state->places_taken < PLACES && state->in_flight < MAX_IN_FLIGHT) {
        Pending *pending = state->first;
        state->first = pending->next;
        if (kube_send(state->client, &pending->request, pending->reply_arena, on_reply, pending)) {
            state->in_flight++;
            state->places_taken++;
            pending->tick = state->tick;
        } else {
            gather_fail(gather, &(Diag){.message = "out of memory"});
            gather_release(gather);
        }
    }
}

static void on_tick(uv_timer_t *timer) {
    Gather *gather = timer->data;
    gather->state->tick++;
    gather->state->places_taken = 0;
    send_waiting(gather);
}

static void enqueue(Gather *gather, const KubeRequest *request, Arena *reply_arena,
                    GatherReplied *replied, void *data) {
    GatherState *state = gather->state;
    Pending *pending = ARENA_NEW(gather->arena, Pending, 1);
    if (!pending || gather->arena->exhausted)
        return;
    *pending = (Pending){gather, *request, reply_arena, replied, data};
    pending->request.long_lived = true; // in the client's queue its deadline would run
    if (!request->invalid)
        pending->request.invalid = gate_refusal(request, gather->evidence->options.read_only);
    *(state->first ? &state->last->next : &state->first) = pending;
    state->last = pending;
    state->started++;
    gather_hold(gather);
    send_waiting(gather);
}

void gather_send(Gather *gather, const KubeRequest *request, GatherReplied *replied, void *data) {
    enqueue(gather, request, gather->arena, replied, data);
}

void gather_peek(Gather *gather, const KubeRequest *request, GatherReplied *replied, void *data) {
    enqueue(gather, request, NULL, replied, data);
}

static void on_later(uv_timer_t *timer) {
    const Later *later = timer->data;
    if (!*later->needless)
        later->then(later->gather, later->data);
}

void gather_later(Gather *gather, uint64_t delay_ms, const bool *needless, GatherThen *then,
                  void *data) {
    Later *later = ARENA_NEW(gather->arena, Later, 1);
    if (!later || !VEC_PUSH(gather->arena, &gather->state->laters, later))
        return;
    *later = (Later){.gather = gather, needless, then, data};
    uv_timer_init(gather_loop(gather), &later->timer);
    later->timer.data = later;
    uv_timer_start(&later->timer, on_later, delay_ms, 0);
}

bool gather_run(Gather *gather, const GatherStep *steps, size_t count, Diag *diag) {
    GatherState state = {kube_session_client(gather->session)};
    gather->state = &state;
    uv_timer_init(gather_loop(gather), &state.ticker);
    state.ticker.data = gather;
    uv_timer_start(&state.ticker, on_tick, TICK_MS, TICK_MS);
    for (; state.stage < STAGE_COUNT && !state.failed && !gather->arena->exhausted; state.stage++) {
        state.started = state.ended = 0;
        gather_hold(gather);
        for (size_t i = 0; i < count; i++)
            if (steps[i].stage == state.stage)
                steps[i].start(gather);
        gather_release(gather);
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

Had gather_had(Gather *gather, const KubeReply *reply, const char *verb, KubeTarget target) {
    if (reply->ok)
        return (Had){HAD_YES};
    if (kube_is_not_found(reply))
        return (Had){HAD_ABSENT, str_copy(gather->arena, reply->message)};
    if (reply->status != 403)
        return had_not(str_copy(gather->arena, str_from(reply->error.message)));
    return had_not(str_format(gather->arena, "needs %s on %.*s%s%.*s%s%.*s%s%.*s", verb,
                              STR_ARG(target.resource), target.group.len ? "." : "",
                              STR_ARG(target.group), target.subresource.len ? "/" : "",
                              STR_ARG(target.subresource), target.namespace_name.len ? " in " : "",
                              STR_ARG(target.namespace_name)));
}

typedef struct {
    Listing listing;
    Fetched *out;
    GatherThen *then;
    void *data;
    KubePager pager;
    ListBuilder kept;
    size_t seen;
} Fetch;

static Fetch *fetch_new(Gather *gather, const Listing *listing, Fetched *out, GatherThen *then,
                        void *data) {
    Fetch *fetch = ARENA_NEW(gather->arena, Fetch, 1);
    if (fetch)
        *fetch = (Fetch){*listing, out, then, data, .kept.arena = gather->arena};
    return fetch;
}

static void on_object(Gather *gather, void *data, const KubeReply *reply) {
    const Fetch *fetch = data;
    *fetch->out = (Fetched){gather_had(gather, reply, "get", fetch->listing.target),
                            reply->ok ? reply->json : NO_VALUE};
    if (fetch->then)
        fetch->then(gather, fetch->data);
}

void gather_get(Gather *gather, KubeTarget target, Fetched *out, GatherThen *then, void *data) {
    Fetch *fetch = fetch_new(gather, &(Listing){target}, out, then, data);
    KubeRequest request = kube_get(gather->arena, target);
    if (fetch)
        gather_send(gather, &request, on_object, fetch);
}

static Had take_page(Gather *gather, Fetch *fetch, const KubeReply *reply) {
    Arena scratch = arena_make(MAX_PAGE_MEMORY);
    Value page = NO_VALUE;
    Diag diag = {0};
    Had had = {HAD_YES};
    if (!kube_pager_take(&scratch, &fetch->pager, reply, &page, &diag))
        had = reply->ok ? had_not(str_copy(gather->arena, str_from(diag.message)))
                        : gather_had(gather, reply, "list", fetch->listing.target);
    for (size_t i = 0; i < value_item_count(page); i++, fetch->seen++) {
        Value item = page.items[i];
        item = fetch->listing.keep ? fetch->listing.keep(&scratch, item) : item;
        if (value_exists(item))
            list_add(&fetch->kept, value_copy(gather->arena, item));
    }
    if (scratch.exhausted)
        had = had_not(STR("a page of the list needs too much memory"));
    arena_free(&scratch);
    return had;
}

static void ask_for_page(Gather *gather, Fetch *fetch);

static void on_page(Gather *gather, void *data, const KubeReply *reply) {
    Fetch *fetch = data;
    Had had = take_page(gather, fetch, reply);
    bool more = had.state == HAD_YES && !fetch->pager.finished;
    if (more && (fetch->listing.most == 0 || fetch->seen < fetch->listing.most)) {
        ask_for_page(gather, fetch);
        return;
    }
    *fetch->out = (Fetched){had, list_finish(&fetch->kept), .partial = more};
    if (fetch->then)
        fetch->then(gather, fetch->data);
}

static void ask_for_page(Gather *gather, Fetch *fetch) {
    KubeRequest request = kube_pager_request(gather->arena, &fetch->pager);
    if (fetch->listing.is_optional) {
        request.timeout_ms = OPTIONAL_TIMEOUT_MS;
        request.once = true;
    }
    gather_peek(gather, &request, on_page, fetch);
}

void gather_list(Gather *gather, const Listing *listing, Fetched *out, GatherThen *then,
                 void *data) {
    Fetch *fetch = fetch_new(gather, listing, out, then, data);
    if (!fetch)
        return;
    size_t page_size = listing->page_size ? listing->page_size : KUBE_PAGE_SIZE;
    fetch->pager = (KubePager){listing->target,
                               listing->label_selector,
                               listing->field_selector,
                               listing->most ? size_min(page_size, listing->most) : page_size,
                               .may_span_snapshots = true,
                               .resource_version = buf_in(gather->arena),
                               .token = buf_in(gather->arena)};
    ask_for_page(gather, fetch);
}

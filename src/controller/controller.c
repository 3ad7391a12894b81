// controller/controller.c: when a replica's rounds run, and the reading that each begins with.
#include "controller/replica_state.h"

#include "base/hash.h"
#include "data/build.h"
#include "host/clock.h"
#include "source/well_known.h"

#define MAX_MEMORY (1024 * MIB)
#define REQUEST_TIMEOUT_MS 10000
// Between the starts of two rounds, so that a burst of changes or of strangers' calls is one round.
#define LEAST_SPACING_MS 25
// With no news at all. It lets old groups go, and covers for a watch that has stalled.
#define LONGEST_SPACING_MS 60000
#define FIRST_RETRY_MS 100
#define LONGEST_RETRY_MS 5000

#define FREE_REPAIRS 3
#define LONGEST_REPAIR_PAUSE_MS 30000
#define REPAIRS_FORGOTTEN_MS 120000

static uint64_t now(const Manager *replica) {
    return uv_now(replica->timer.loop);
}

// ---- Requests ----

static void on_reply(void *data, const KubeReply *reply) {
    Exchanged *exchanged = data;
    Round *round = &exchanged->replica->round;
    exchanged->call = NULL;
    exchanged->reply = *reply;
    if (--round->calls_open == 0)
        round->next(exchanged->replica);
}

static void on_nothing_sent(uv_timer_t *timer) {
    Manager *replica = timer->data;
    if (--replica->round.calls_open == 0)
        replica->round.next(replica);
}

void round_send(Manager *replica, CallSlot slot, KubeRequest request, RoundStep *next) {
    Round *round = &replica->round;
    Exchanged *exchanged = &round->calls[slot];
    *exchanged = (Exchanged){replica, .reply.error.message = "out of memory"};
    request.timeout_ms = REQUEST_TIMEOUT_MS;
    round->next = next;
    exchanged->call = kube_send(replica->client, &request, &round->arena, on_reply, exchanged);
    if (!exchanged->call && uv_is_active((uv_handle_t *)&replica->timer))
        return;
    round->calls_open++;
    if (!exchanged->call)
        uv_timer_start(&replica->timer, on_nothing_sent, 0, 0);
}

void round_cancel(Manager *replica) {
    for (size_t i = 0; i < CALL_COUNT; i++)
        kube_cancel(replica->round.calls[i].call);
    arena_free(&replica->round.arena);
}

KubeRequest round_list_policies(Manager *replica) {
    Arena *arena = &replica->round.arena;
    KubeRequest request =
        kube_list(arena, kube_target("v1", "configmaps", replica->options.namespace_name, STR("")));
    kube_query(arena, &request, "labelSelector", STR(USHER_POLICY_LABEL));
    return request;
}

KubeTarget round_configuration(const Manager *replica, bool mutating) {
    return kube_target("admissionregistration.k8s.io/v1",
                       mutating ? "mutatingwebhookconfigurations"
                                : "validatingwebhookconfigurations",
                       STR(""), replica->options.name);
}

// ---- Trouble ----

void round_complain(Manager *replica, Trouble trouble, LogLevel level, const char *message,
                    const Diag *diag) {
    uint64_t hash =
        diag ? hash_combine(hash_str(str_from(message)), hash_str(str_from(diag->message))) : 0;
    if (diag && hash != replica->troubles[trouble])
        log_diag(level, message, diag);
    replica->troubles[trouble] = hash;
}

void round_note_refusal(Manager *replica, Trouble trouble, const char *message,
                        const KubeReply *reply) {
    if (reply->status == 409) {
        round_again_in(replica, 0);
        return;
    }
    replica->round.has_failed = true;
    round_complain(replica, trouble, LOG_ERROR, message, &reply->error);
}

bool round_may_repair(Manager *replica, Repairs *repairs) {
    uint64_t since = now(replica) - repairs->last_at, pause = 0;
    if (since >= REPAIRS_FORGOTTEN_MS)
        repairs->count = 0;
    if (repairs->count >= FREE_REPAIRS)
        pause = size_min((uint64_t)1000 << size_min(repairs->count - FREE_REPAIRS, 8),
                         LONGEST_REPAIR_PAUSE_MS);
    if (since < pause) {
        round_again_in(replica, pause - since);
        return false;
    }
    if (repairs->count++ == FREE_REPAIRS)
        LOG(LOG_WARN, "another writer keeps undoing what usher writes, so usher is slowing down",
            log_cstr("fix", "the object's managedFields name that writer: have it leave "
                            "`webhooks` and usher's Secret alone"));
    repairs->last_at = now(replica);
    replica->repair_count++;
    return true;
}

// ---- Reading ----

// Ends the round unless the call has told what there is, or that there is nothing.
static bool was_read(Manager *replica, CallSlot slot) {
    const KubeReply *reply = &replica->round.calls[slot].reply;
    if (reply->ok || kube_is_not_found(reply))
        return true;
    Diag diag = reply->error;
    if (reply->status == 403)
        diag_set_fix(&diag, "install usher again, which puts back its Role and ClusterRole");
    round_complain(replica, TROUBLE_READING, LOG_ERROR, "cannot read the installation", &diag);
    replica->round.has_failed = true;
    round_end(replica);
    return false;
}

static Value found(const Round *round, CallSlot slot) {
    return round->calls[slot].reply.ok ? round->calls[slot].reply.json : NO_VALUE;
}

static void on_sources(Manager *replica) {
    Round *round = &replica->round;
    if (!was_read(replica, CALL_POLICIES) || !was_read(replica, CALL_CONFIG))
        return;
    Value policies = value_field(found(round, CALL_POLICIES), "items");
    ListBuilder all = {.arena = &round->arena};
    for (size_t i = 0; i < value_item_count(policies); i++)
        if (usher_is_policy_config_map(replica->options.name, policies.items[i]))
            list_add(&all, policies.items[i]);
    list_add(&all, found(round, CALL_CONFIG));
    round->config_maps = list_finish(&all);
    round_complain(replica, TROUBLE_READING, LOG_ERROR, NULL, NULL);
    loader_run(replica);
}

static void on_configurations(Manager *replica) {
    Round *round = &replica->round;
    Arena *arena = &round->arena;
    if (!was_read(replica, CALL_VALIDATING) || !was_read(replica, CALL_MUTATING))
        return;
    for (size_t mutating = 0; mutating < 2; mutating++) {
        Registration *registration = &round->registrations[mutating];
        registration->object = found(round, mutating ? CALL_MUTATING : CALL_VALIDATING);
        registration->record = record_read(arena, registration->object);
        round->trust.each[mutating] =
            trust_read(arena, registration->object, &registration->record);
    }
    Str home = replica->options.namespace_name;
    round_send(replica, CALL_POLICIES, round_list_policies(replica), on_sources);
    round_send(replica, CALL_CONFIG,
               kube_get(arena, kube_target("v1", "configmaps", home, replica->config_name)),
               on_sources);
    round_send(replica, CALL_SECRET,
               kube_get(arena, kube_target("v1", "secrets", home, replica->secret_name)),
               on_sources);
}

// ---- Timing ----

static void begin(uv_timer_t *timer) {
    Manager *replica = timer->data;
    Round *round = &replica->round;
    *round = (Round){.arena = arena_make(MAX_MEMORY), .again_in = LONGEST_SPACING_MS};
    replica->is_in_round = true;
    replica->is_wanted_again = false;
    replica->round_began_at = now(replica);
    errands_take(&replica->errands);
    for (size_t mutating = 0; mutating < 2; mutating++)
        round_send(replica, mutating ? CALL_MUTATING : CALL_VALIDATING,
                   kube_get(&round->arena, round_configuration(replica, mutating)),
                   on_configurations);
}

static void begin_in(Manager *replica, uint64_t millis) {
    uint64_t since = now(replica) - replica->round_began_at;
    uint64_t spacing = since < LEAST_SPACING_MS ? LEAST_SPACING_MS - since : 0;
    uv_timer_start(&replica->timer, begin, size_max(millis, spacing), 0);
}

void round_want(void *data) {
    Manager *replica = data;
    replica->is_wanted_again = true;
    if (!replica->is_in_round)
        begin_in(replica, 0);
}

void round_again_in(Manager *replica, uint64_t millis) {
    replica->round.again_in = size_min(replica->round.again_in, millis);
}

void round_again_at(Manager *replica, int64_t unix_seconds) {
    int64_t millis = clock_unix_nanos() / NANOS_PER_MILLI;
    if (unix_seconds <= (millis + LONGEST_SPACING_MS) / 1000)
        round_again_in(replica,
                       unix_seconds * 1000 > millis ? (uint64_t)(unix_seconds * 1000 - millis) : 0);
}

void round_end(Manager *replica) {
    Round *round = &replica->round;
    errands_answer(&replica->errands, NULL, NO_VALUE);
    if (round->has_failed)
        round_again_in(replica, size_min((uint64_t)FIRST_RETRY_MS << size_min(replica->failures, 8),
                                         LONGEST_RETRY_MS));
    replica->failures = round->has_failed ? replica->failures + 1 : 0;
    arena_free(&round->arena);
    replica->is_in_round = false;
    uv_update_time(replica->timer.loop);
    begin_in(replica, replica->is_wanted_again ? 0 : round->again_in);
}

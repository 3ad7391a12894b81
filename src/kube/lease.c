#include "kube/lease.h"

#include "base/hash.h"
#include "data/build.h"
#include "host/clock.h"
#include "host/log.h"
#include "kube/session.h"

#include <stdlib.h>

#define API_VERSION "coordination.k8s.io/v1"
#define MAX_MEMORY (16 * MIB)
// A request that hangs must leave time for another one before the deadline.
#define REQUEST_TIMEOUT_MS 4000

struct KubeLease {
    KubeLeaseOptions options;
    uv_thread_t thread;

    uv_mutex_t lock; // for the members up to the blank line
    uv_cond_t stop_requested;
    bool is_stopping, releases, is_known;
    uint64_t term, valid_until;

    // Once it has started, only the election's thread uses the rest.
    Arena arena;
    KubeSession *session;
    Arena held_arena;
    Value held; // the Lease as this process wrote it last; absent unless that write succeeded
    KubeLeaseObservation seen;
    uint64_t term_count;
    uint64_t last_logged; // a hash of the holder or the failure
};

static Str holder_of(Value object) {
    return value_text(object, "spec.holderIdentity");
}

// The holder of a Lease that is deleted does not know that yet, so its time still has to run out.
bool kube_lease_observe(KubeLeaseObservation *seen, Value object, Str identity, uint64_t now_ms) {
    uint64_t hash = value_hash(value_field(object, "spec"));
    if (value_exists(object) && hash != seen->spec_hash) {
        int64_t seconds = value_int_or(value_path(object, "spec.leaseDurationSeconds"), 0);
        uint64_t duration_ms =
            seconds > 0 && seconds <= INT32_MAX ? (uint64_t)seconds * 1000 : KUBE_LEASE_DURATION_MS;
        bool is_free = holder_of(object).len == 0 || str_eq(holder_of(object), identity);
        *seen = (KubeLeaseObservation){hash, is_free ? 0 : now_ms + duration_ms};
    }
    return now_ms >= seen->expires_at;
}

// ---- The state that other threads read ----

KubeLeaseState kube_lease_state(KubeLease *lease) {
    uv_mutex_lock(&lease->lock);
    uint64_t now = clock_boot_millis();
    KubeLeaseState state = {lease->is_known, lease->term,
                            lease->valid_until > now ? lease->valid_until - now : 0};
    uv_mutex_unlock(&lease->lock);
    return state;
}

static void publish(KubeLease *lease, uint64_t term, uint64_t valid_until) {
    uv_mutex_lock(&lease->lock);
    lease->is_known |= term > 0 || lease->seen.expires_at > 0;
    lease->term = term;
    lease->valid_until = valid_until;
    uv_mutex_unlock(&lease->lock);
}

// ---- Logging ----

static bool is_news(KubeLease *lease, Str subject) {
    uint64_t last = lease->last_logged;
    lease->last_logged = hash_str(subject);
    return lease->last_logged != last;
}

static void log_holder(const KubeLease *lease, LogLevel level, const char *message, Str holder) {
    LOG(level, message, log_str("namespace", lease->options.namespace_name),
        log_str("lease", lease->options.name), log_str("holder", holder));
}

static KubeTarget target_of(const KubeLease *lease) {
    return kube_target(API_VERSION, "leases", lease->options.namespace_name, lease->options.name);
}

static void log_failure(KubeLease *lease, const KubeReply *reply) {
    Diag diag =
        kube_explain_failure(reply, KUBE_ADVICE_USHER, "get,create,update", target_of(lease));
    if (reply->status == 404 && str_is(value_text(reply->json, "details.kind"), "namespaces"))
        diag_set_fix(&diag, "create that namespace, or name another with --usher-namespace");
    // The words for a request that got no answer differ from one attempt to the next.
    if (is_news(lease, reply->status == 0 ? STR("no answer") : str_from(diag.message)))
        log_diag(LOG_ERROR, lease->term ? "cannot renew the Lease" : "cannot get the Lease", &diag);
}

// ---- Requests ----

static KubeReply send_request(const KubeLease *lease, Arena *arena, KubeRequest request) {
    KubeReply reply;
    request.timeout_ms = REQUEST_TIMEOUT_MS;
    kube_session_send(lease->session, arena, &request, &reply);
    return reply;
}

// A MicroTime has exactly six digits after the point.
static Value micro_time(Arena *arena) {
    Buf date = buf_in(arena);
    clock_add_date_millis(&date, clock_unix_nanos());
    Str text = buf_str(&date);
    str_take_suffix(&text, STR("Z"));
    return value_string(str_concat(arena, text, STR("000Z")));
}

// An owner that has gone would have the garbage collector delete each new Lease, so only the first
// one that this process makes gets the owners.
static Value new_lease(const KubeLease *lease, Arena *arena) {
    const KubeLeaseOptions *options = &lease->options;
    Value metadata =
        MAP_OF(arena, FIELD("name", value_string(options->name)), FIELD("labels", options->labels),
               FIELD("ownerReferences", lease->term_count == 0 ? options->owners : NO_VALUE));
    return MAP_OF(arena, FIELD("apiVersion", value_cstr(API_VERSION)),
                  FIELD("kind", value_cstr("Lease")), FIELD("metadata", metadata));
}

static Value with_own_claim(const KubeLease *lease, Arena *arena, Value stored) {
    Value now = micro_time(arena);
    MapBuilder spec = map_builder_from(arena, value_field(stored, "spec"));
    if (!str_eq(holder_of(stored), lease->options.identity)) {
        int64_t count = value_int_or(value_path(stored, "spec.leaseTransitions"), 0);
        bool counts = value_exists(stored) && count < INT32_MAX;
        map_set(&spec, "holderIdentity", value_string(lease->options.identity));
        map_set(&spec, "acquireTime", now);
        map_set(&spec, "leaseTransitions", value_int(count + counts));
    }
    map_set(&spec, "leaseDurationSeconds", value_int(KUBE_LEASE_DURATION_MS / 1000));
    map_set(&spec, "renewTime", now);
    return value_with(arena, value_exists(stored) ? stored : new_lease(lease, arena), STR("spec"),
                      map_finish(&spec));
}

// An update with no resourceVersion creates a Lease, and is refused if there is one. Unlike a POST
// it has a name, so a Role can allow it for this one Lease.
static bool claim(KubeLease *lease, Arena *arena, Value stored) {
    uint64_t sent_at = clock_boot_millis();
    KubeReply reply = send_request(
        lease, arena, kube_update(arena, target_of(lease), with_own_claim(lease, arena, stored)));
    arena_reset(&lease->held_arena);
    lease->held = reply.ok ? value_copy(&lease->held_arena, reply.json) : NO_VALUE;
    if (lease->held_arena.exhausted)
        lease->held = NO_VALUE;
    if (!reply.ok) {
        bool has_lost_race = reply.status == 409 || (reply.status == 422 && !value_exists(stored));
        if (!has_lost_race)
            log_failure(lease, &reply);
        return false;
    }
    bool is_new_term = lease->term == 0;
    lease->term_count += is_new_term;
    lease->seen = (KubeLeaseObservation){0};
    publish(lease, lease->term_count, sent_at + KUBE_LEASE_RENEW_DEADLINE_MS);
    if (is_news(lease, lease->options.identity) || is_new_term)
        log_holder(lease, LOG_INFO, is_new_term ? "became the leader" : "renewed the Lease again",
                   lease->options.identity);
    return true;
}

// *out is absent if there is no Lease.
static bool read_lease(KubeLease *lease, Arena *arena, Value *out) {
    KubeReply reply = send_request(lease, arena, kube_get(arena, target_of(lease)));
    *out = reply.ok ? reply.json : NO_VALUE;
    if (reply.ok || kube_is_not_found(&reply))
        return true;
    log_failure(lease, &reply);
    return false;
}

static bool is_stopping(KubeLease *lease) {
    uv_mutex_lock(&lease->lock);
    bool result = lease->is_stopping;
    uv_mutex_unlock(&lease->lock);
    return result;
}

static void attempt(KubeLease *lease, Arena *arena) {
    Value stored;
    if ((value_exists(lease->held) && claim(lease, arena, lease->held)) || is_stopping(lease) ||
        !read_lease(lease, arena, &stored))
        return;
    Str identity = lease->options.identity, holder = holder_of(stored);
    bool may_claim = kube_lease_observe(&lease->seen, stored, identity, clock_boot_millis());
    if (!str_eq(holder, identity)) {
        bool was_leader = lease->term > 0;
        publish(lease, 0, 0);
        if (was_leader)
            log_holder(lease, LOG_WARN, "lost the Lease", holder);
    }
    if (may_claim)
        claim(lease, arena, stored);
    else if (is_news(lease, holder))
        log_holder(lease, LOG_INFO, "waiting for the Lease", holder);
}

static void release(KubeLease *lease, Arena *arena) {
    Value stored;
    if (!read_lease(lease, arena, &stored) || !str_eq(holder_of(stored), lease->options.identity))
        return;
    Value released = value_with_path(arena, stored, "spec.holderIdentity", value_cstr(""));
    KubeReply reply = send_request(lease, arena, kube_update(arena, target_of(lease), released));
    if (reply.ok)
        log_holder(lease, LOG_INFO, "released the Lease", STR(""));
    else
        log_diag(LOG_WARN, "cannot release the Lease", &reply.error);
}

// ---- The thread ----

// Returns false if the election is to stop.
static bool wait_for_retry(KubeLease *lease, uint64_t attempted_at) {
    uint64_t due_at = attempted_at + KUBE_LEASE_RETRY_MS;
    uv_mutex_lock(&lease->lock);
    for (uint64_t now; !lease->is_stopping && (now = clock_boot_millis()) < due_at;)
        uv_cond_timedwait(&lease->stop_requested, &lease->lock, (due_at - now) * NANOS_PER_MILLI);
    bool goes_on = !lease->is_stopping;
    uv_mutex_unlock(&lease->lock);
    return goes_on;
}

static void elect(void *data) {
    KubeLease *lease = data;
    Arena scratch = arena_make(MAX_MEMORY);
    uint64_t attempted_at;
    do {
        attempted_at = clock_boot_millis();
        attempt(lease, &scratch);
        arena_reset(&scratch);
        lease->options.on_attempt(lease->options.data);
    } while (wait_for_retry(lease, attempted_at));
    if (lease->releases && kube_lease_state(lease).time_left_ms > 0)
        release(lease, &scratch);
    arena_free(&scratch);
}

static void free_lease(KubeLease *lease) {
    arena_free(&lease->held_arena);
    arena_free(&lease->arena);
    free(lease);
}

static int start_thread(KubeLease *lease) {
    int status = uv_mutex_init(&lease->lock);
    if (status < 0)
        return status;
    status = uv_cond_init(&lease->stop_requested);
    if (status == 0) {
        uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, VALUE_STACK_SIZE};
        status = uv_thread_create_ex(&lease->thread, &options, elect, lease);
        if (status == 0)
            return 0;
        uv_cond_destroy(&lease->stop_requested);
    }
    uv_mutex_destroy(&lease->lock);
    return status;
}

KubeLease *kube_lease_start(const KubeLeaseOptions *options, Diag *diag) {
    KubeLease *lease = malloc(sizeof *lease);
    if (!lease) {
        (void)diag_no_memory(diag);
        return NULL;
    }
    *lease = (KubeLease){
        .options = *options, .arena = arena_make(MAX_MEMORY), .held_arena = arena_make(MAX_MEMORY)};
    if (kube_session_open(&lease->arena, options->config, &lease->session, diag)) {
        int status = start_thread(lease);
        if (status == 0)
            return lease;
        diag_set(diag, NO_SPAN, "cannot start a thread: %s", uv_strerror(status));
    }
    free_lease(lease);
    return NULL;
}

void kube_lease_stop(KubeLease *lease, bool releases) {
    if (!lease)
        return;
    uv_mutex_lock(&lease->lock);
    lease->is_stopping = true;
    lease->releases = releases;
    uv_cond_signal(&lease->stop_requested);
    uv_mutex_unlock(&lease->lock);
    uv_thread_join(&lease->thread);
    uv_cond_destroy(&lease->stop_requested);
    uv_mutex_destroy(&lease->lock);
    free_lease(lease);
}

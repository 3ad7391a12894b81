#include "controller/registration/connectivity.h"

#include "base/hash.h"
#include "controller/policies/validator.h"
#include "host/log.h"
#include "source/well_known.h"

#include <stdio.h>

#define PROOF_LASTS_MS 10000
#define FIRST_PAUSE_MS 50
#define LONGEST_PAUSE_MS 2000
// A pod's first probes fail as a matter of course, until it is among the Service's endpoints.
#define COMPLAIN_AFTER_MS 15000

static uint64_t now(const Prober *prober) {
    return uv_now(prober->timer.loop);
}

static void send_probe(uv_timer_t *timer);

static void note_failure(Prober *prober, const char *error) {
    if (!prober->has_complained && now(prober) - prober->wanted_since >= COMPLAIN_AFTER_MS) {
        prober->has_complained = true;
        LOG(LOG_WARN, "the API server has not reached usher, so fail-closed policies fail open",
            log_cstr("error", error),
            log_cstr("fix", "let the control plane reach the pods' port through any firewall and "
                            "NetworkPolicy"));
    }
    uint64_t pause = (uint64_t)FIRST_PAUSE_MS << size_min(prober->failures, 6);
    uv_timer_start(&prober->timer, send_probe, size_min(pause, LONGEST_PAUSE_MS), 0);
    if (prober->failures++ == 0)
        prober->changed(prober->data);
}

static void on_reply(void *data, const KubeReply *reply) {
    Prober *prober = data;
    prober->call = NULL;
    Arena scratch = arena_make(MIB);
    bool arrived =
        str_vec_has(&reply->warnings, usher_probe_warning(&scratch, str_from(prober->token)));
    arena_free(&scratch);
    if (!arrived) {
        note_failure(prober, reply->ok ? "" : reply->error.message);
        return;
    }
    LOG(LOG_INFO, "the API server has reached usher", LOG_NO_FIELDS);
    prober_want(prober, false);
    prober->arrived_at = now(prober);
    prober->changed(prober->data);
}

static void send_probe(uv_timer_t *timer) {
    Prober *prober = timer->data;
    Arena scratch = arena_make(MIB);
    snprintf(prober->token, sizeof prober->token, "%016llx",
             (unsigned long long)hash_combine(hash_str(prober->namespace_name), uv_hrtime()));
    KubeRequest request =
        kube_create(&scratch, kube_target("v1", "events", prober->namespace_name, STR("")),
                    guard_probe(&scratch, prober->namespace_name, str_from(prober->token)));
    kube_dry_run(&scratch, &request);
    prober->call = kube_send(prober->client, &request, NULL, on_reply, prober);
    arena_free(&scratch);
    if (!prober->call)
        note_failure(prober, "out of memory");
}

void prober_open(Prober *prober) {
    uv_timer_init(kube_client_loop(prober->client), &prober->timer);
    prober->timer.data = prober;
}

void prober_close(Prober *prober) {
    prober_want(prober, false);
    uv_close((uv_handle_t *)&prober->timer, NULL);
}

void prober_want(Prober *prober, bool is_wanted) {
    if (is_wanted == (prober->wanted_since != 0))
        return;
    kube_cancel(prober->call);
    uv_timer_stop(&prober->timer);
    prober->call = NULL;
    prober->failures = 0;
    prober->has_complained = false;
    prober->wanted_since = is_wanted ? now(prober) : 0;
    if (is_wanted)
        uv_timer_start(&prober->timer, send_probe, 0, 0);
}

bool prober_has_proof(const Prober *prober) {
    return prober->arrived_at != 0 && now(prober) - prober->arrived_at < PROOF_LASTS_MS;
}

// controller/manager.c: a replica's life, and its side of the request threads.
#include "controller/replica_state.h"

#include "controller/policies/groups.h"
#include "host/clock.h"
#include "net/cert.h"
#include "source/well_known.h"
#include "webhook/status/metrics.h"

// ---- On the request threads ----

// NULL if the request is to wait, or cannot.
static const GuardFinding *run_errand(Manager *replica, ControlCaller *caller, Value config_map) {
    Errand *errand = control_caller_find(caller, STR(ERRAND_KEY));
    if (!errand)
        errand = errands_post(&replica->errands, caller, config_map);
    return errand ? errand_answer(errand, caller) : NULL;
}

static bool admit_to_guard(Manager *replica, const WebhookReview *dispatch, Verdict *out,
                           Diag *diag) {
    const AdmissionRequest *request = dispatch->request;
    if (!guard_receive(dispatch->arena, replica->options.name, replica->options.namespace_name,
                       request, out))
        return true;
    const GuardFinding *finding = run_errand(replica, dispatch->caller, request->object);
    if (!finding)
        return diag_fail(diag, NO_SPAN, "too many ConfigMaps are waiting to be checked");
    guard_conclude(dispatch->arena, finding, request, out);
    return true;
}

// Another replica may have registered a group before this one has heard of the change.
static WebhookOutcome admit_to_group(const WebhookHandler *handler, const WebhookReview *dispatch,
                                     Verdict *out, Diag *diag) {
    const Snapshot *snapshot = (const Snapshot *)handler;
    if (dispatch->phase == ADMIT_VALIDATE && str_is(dispatch->group, USHER_VALIDATOR_GROUP))
        return admit_to_guard(snapshot->manager, dispatch, out, diag) ? WEBHOOK_ANSWERED
                                                                      : WEBHOOK_FAILED;
    const RouteGroup *group = routes_find(snapshot, dispatch->phase, dispatch->group);
    if (group)
        return routes_admit(group, dispatch, out, diag) ? WEBHOOK_ANSWERED : WEBHOOK_FAILED;
    run_errand(snapshot->manager, dispatch->caller, NO_VALUE);
    return WEBHOOK_UNKNOWN_GROUP;
}

void manager_publish(Manager *replica, Snapshot *routes) {
    routes->handler.handle = admit_to_group;
    routes->manager = replica;
    webhook_server_set_handler(replica->server, &routes->handler);
}

static const char *problem(void *self) {
    const Manager *replica = self;
    return !replica->has_policies      ? "the policies have not been loaded"
           : !replica->has_certificate ? "there is no certificate that the API server trusts"
                                       : NULL;
}

static void add_counter(Buf *out, const char *name, const char *help, uint64_t value) {
    prometheus_add_heading(out, name, "counter", help);
    buf_printf(out, "%s %llu\n", name, (unsigned long long)value);
}

static void add_metrics(void *self, Buf *out) {
    const Manager *replica = self;
    prometheus_add_gauge(out, "usher_broken_configmaps", "ConfigMaps that have an error.",
                         (int64_t)replica->broken_count);
    prometheus_add_gauge(out, "usher_registration_complete",
                         "1 while both webhook configurations hold all that they should.",
                         replica->is_registered);
    prometheus_add_heading(out, "usher_registration_entries", "gauge",
                           "Entries in a webhook configuration.");
    for (size_t mutating = 0; mutating < 2; mutating++)
        buf_printf(out, "usher_registration_entries{route=\"%s\"} %zu\n",
                   mutating ? "mutate" : "validate", (size_t)replica->entry_counts[mutating]);
    add_counter(out, "usher_registration_writes_total", "Writes to the webhook configurations.",
                replica->write_count);
    add_counter(out, "usher_repairs_total",
                "Attempts to put back what another writer changed in those or in the Secret.",
                replica->repair_count);
}

WebhookComponent manager_component(Manager *replica) {
    return (WebhookComponent){"replica", replica, problem, add_metrics};
}

// ---- On the controlling thread ----

bool manager_open(Arena *arena, KubeClient *client, ControlQueue *queue, FactResolver *facts,
                  const ManagerOptions *options, Manager **out, Diag *diag) {
    Manager *replica = ARENA_NEW(arena, Manager, 1);
    Str config_name = str_concat(arena, options->name, STR(USHER_CONFIG_SUFFIX));
    Str own_secret = str_concat(arena, options->name, STR(USHER_SECRET_SUFFIX));
    if (!replica || arena->exhausted)
        return diag_no_memory(diag);
    *replica = (Manager){
        .options = *options,
        .config_name = config_name,
        .secret_name = options->cert_secret.len ? options->cert_secret : own_secret,
        .facts = facts,
        .client = client,
        .errands = {client, facts, queue, round_want, replica},
        .prober = {client, options->namespace_name, round_want, replica},
        .herald = {client, options->namespace_name},
        .audit.herald = {client, options->namespace_name},
    };
    errands_open(&replica->errands);
    prober_open(&replica->prober);
    uv_timer_init(kube_client_loop(client), &replica->timer);
    replica->timer.data = replica;
    *out = replica;
    return true;
}

static bool start_watches(Manager *replica, Arena *arena) {
    const Str admission = STR("admissionregistration.k8s.io"), v1 = STR("v1");
    const Str home = replica->options.namespace_name, named = STR("metadata.name=");
    const Gvk config_map = {STR(""), v1, STR("ConfigMap")};
    const Str own = str_concat(arena, named, replica->options.name);
    KubeInformerOptions all[WATCH_COUNT] = {
        {{admission, v1, STR("ValidatingWebhookConfiguration")}, .field_selector = own},
        {{admission, v1, STR("MutatingWebhookConfiguration")}, .field_selector = own},
        {config_map, home, STR(USHER_POLICY_LABEL)},
        {config_map, home, .field_selector = str_concat(arena, named, replica->config_name)},
        {{STR(""), v1, STR("Secret")},
         home,
         .field_selector = str_concat(arena, named, replica->secret_name)},
    };
    for (size_t i = 0; i < WATCH_COUNT; i++) {
        all[i].changed = round_want;
        all[i].data = replica;
        replica->watches[i] =
            arena->exhausted ? NULL : kube_informer_start(replica->client, &all[i]);
        if (!replica->watches[i])
            return false;
    }
    return true;
}

static bool present_stopgap(Manager *replica, Arena *arena, Diag *diag) {
    StrVec names = {&replica->options.certs.host, 1, 1};
    int64_t now = clock_unix_seconds();
    CertPair ca, leaf;
    return cert_make_ca(arena, now, SECONDS_PER_DAY, &ca, diag) &&
           cert_issue(arena, ca, &names, now, SECONDS_PER_DAY, &leaf, diag) &&
           keeper_present(replica, STR(""), (TlsBundle){leaf.cert, leaf.key}, diag);
}

static bool set_no_policies(Manager *replica, Diag *diag) {
    Snapshot *empty = snapshot_new();
    bool made = empty ? policy_set_load(&empty->handler.arena, &(NodeVec){0}, &(PolicyOptions){0},
                                        &empty->handler.policies.set,
                                        &empty->handler.policies.warnings, diag)
                      : diag_no_memory(diag);
    if (made)
        manager_publish(replica, empty);
    snapshot_release(empty);
    return made;
}

bool manager_start(Manager *replica, WebhookServer *server, Diag *diag) {
    replica->errands.memory = webhook_server_limits(server)->policy_validator_memory;
    Arena scratch = arena_make(MIB);
    replica->server = server;
    bool started = set_no_policies(replica, diag) && present_stopgap(replica, &scratch, diag) &&
                   (start_watches(replica, &scratch) || diag_no_memory(diag));
    arena_free(&scratch);
    round_want(replica);
    return started;
}

bool manager_reload_tls(Manager *replica, Diag *diag) {
    TlsBundle served = replica->served.material;
    return served.cert.len == 0 || keeper_present(replica, replica->secret_name, served, diag);
}

void manager_stop_writing(Manager *replica) {
    replica->is_leaving = true;
}

void manager_close(Manager *replica) {
    if (!replica)
        return;
    round_cancel(replica);
    for (size_t i = 0; i < WATCH_COUNT; i++)
        if (replica->watches[i])
            kube_informer_stop(replica->watches[i]);
    errands_close(&replica->errands);
    prober_close(&replica->prober);
    herald_close(&replica->herald);
    audit_close(replica);
    uv_close((uv_handle_t *)&replica->timer, NULL);
    snapshot_release(replica->routes);
    snapshot_release(replica->catalog);
    buf_free(&replica->catalog_key);
    arena_free(&replica->accepted.arena);
    arena_free(&replica->served.arena);
}

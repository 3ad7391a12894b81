// doctor/collect/calls/shadow_webhooks.c: with --twin, briefly registers a fail-closed copy of each
// webhook. The output calls such a shadow webhook a "twin". It exposes the error that `Ignore` or
// an earlier failing webhook hides, and it forces a new TLS handshake.
//
// The shadow webhooks are in one configuration whose name sorts first, and match only a ConfigMap
// with a random label. The configuration's last webhook always fails, without dialling. That
// failure proves that the configuration is in force, and stops the dry run before any other
// webhook.
//
// Creating and deleting this configuration are doctor's only writes. They bypass the read-only
// guard, as does the GET that follows an unclear reply to the create. The DELETE has the UID as a
// precondition.
#include "base/base64.h"
#include "data/build.h"
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/webhook.h"
#include "doctor/samples/sample.h"

#include <signal.h>

#define API_VERSION ADMISSION_API_GROUP "/v1"
#define LAST_WEBHOOK "end.twin.usher.internal"
#define MAX_TIMEOUT_SECONDS 10
#define RETRY_DELAY_MS 200
#define PROPAGATION_TIMEOUT_MS 5000

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

typedef struct ShadowSet ShadowSet;

typedef struct {
    ShadowSet *set;
    DoctorWebhook *webhook;
    Str name, label;
    DoctorDryRun run;
} ShadowWebhook;

struct ShadowSet {
    DoctorCollector *collector;
    KubeTarget target;
    Str namespace_name, uid;
    VEC(ShadowWebhook) shadows;
    size_t waiting;
    uint64_t deadline;
    uv_signal_t signals[COUNT_OF(fatal_signals)];
    int interrupted_by;
    bool removing;
};

// ---- The configuration ----

static Value make_webhook(Arena *arena, Str name, Value client, Str version, int64_t timeout,
                          Value labels) {
    return MAP_OF(arena, FIELD("name", value_string(name)), FIELD("clientConfig", client),
                  FIELD("rules", LIST_OF(arena, core_v1_rule(arena, "CREATE", "configmaps"))),
                  FIELD("failurePolicy", value_cstr("Fail")),
                  FIELD("objectSelector", selector_of_labels(arena, labels)),
                  FIELD("sideEffects", value_cstr("None")),
                  FIELD("timeoutSeconds", value_int(timeout)),
                  FIELD("admissionReviewVersions", LIST_OF(arena, value_string(version))));
}

static Value shadow_labels(const ShadowSet *set, const ShadowWebhook *shadow) {
    return MAP_OF(
        set->collector->arena, FIELD(SHADOW_WEBHOOK_LABEL, value_string(set->target.name)),
        FIELD(SHADOW_WEBHOOK_LABEL "-of", shadow ? value_string(shadow->label) : NO_VALUE));
}

// The API server shares connections among webhooks with the same caBundle. So a comment is appended
// to the shadow's caBundle, to force a new connection.
static Value shadow_entry(const ShadowWebhook *shadow) {
    Arena *arena = shadow->set->collector->arena;
    const DoctorWebhook *webhook = shadow->webhook;
    Value client = value_field(webhook->spec, "clientConfig");
    Str comment = str_format(arena, "\n# %.*s\n", STR_ARG(shadow->set->target.name));
    if (webhook->ca_bundle.len)
        client = value_with(
            arena, client, STR("caBundle"),
            value_string(base64_text(arena, str_concat(arena, webhook->ca_bundle, comment))));
    return make_webhook(arena, shadow->name, client, doctor_review_version(webhook),
                        webhook->timeout_seconds < MAX_TIMEOUT_SECONDS ? webhook->timeout_seconds
                                                                       : MAX_TIMEOUT_SECONDS,
                        shadow_labels(shadow->set, shadow));
}

static Value configuration(const ShadowSet *set) {
    Arena *arena = set->collector->arena;
    ListBuilder webhooks = {.arena = arena};
    for (size_t i = 0; i < set->shadows.len; i++)
        list_add(&webhooks, shadow_entry(&set->shadows.items[i]));
    Value nowhere = MAP_OF(arena, FIELD("url", value_cstr("https://twin.invalid")),
                           FIELD("caBundle", value_string(base64_text(arena, STR("not PEM")))));
    list_add(&webhooks, make_webhook(arena, STR(LAST_WEBHOOK), nowhere, STR("v1"), 1,
                                     shadow_labels(set, NULL)));
    Value metadata =
        MAP_OF(arena, FIELD("name", value_string(set->target.name)),
               FIELD("labels", shadow_labels(set, NULL)),
               FIELD("annotations",
                     MAP_OF(arena, FIELD("admissions.enforcer/disabled", value_cstr("true")))));
    return MAP_OF(arena, FIELD("apiVersion", value_cstr(API_VERSION)),
                  FIELD("kind", value_cstr("MutatingWebhookConfiguration")),
                  FIELD("metadata", metadata), FIELD("webhooks", list_finish(&webhooks)));
}

// ---- Deleting the configuration ----

static void finish(ShadowSet *set, bool is_gone) {
    DoctorCollector *collector = set->collector;
    for (size_t i = 0; i < COUNT_OF(set->signals); i++)
        uv_close((uv_handle_t *)&set->signals[i], NULL);
    if (set->interrupted_by && is_gone)
        raise(set->interrupted_by); // closing the handles restored the signal's default action
    if (!is_gone)
        (void)VEC_PUSH(collector->arena, &collector->evidence->leftover_shadows, set->target.name);
    kube_group_release(collector->group);
}

static void send_unguarded(ShadowSet *set, const KubeRequest *request, KubeDone *done) {
    if (!kube_send(set->collector->client, request, NULL, done, set))
        finish(set, false);
}

static void on_removed(void *data, const KubeReply *reply) {
    finish(data, reply->ok || kube_is_not_found(reply));
}

static void delete_configuration(ShadowSet *set) {
    if (set->removing || !set->uid.len)
        return;
    set->removing = true;
    // This request has its own arena, so that running out of memory cannot leave the configuration
    // behind.
    Arena arena = arena_make(MIB);
    Value precondition = MAP_OF(&arena, FIELD("uid", value_string(set->uid)));
    KubeRequest request =
        kube_delete(&arena, set->target, MAP_OF(&arena, FIELD("preconditions", precondition)));
    request.repeatable = true;
    send_unguarded(set, &request, on_removed);
    arena_free(&arena);
}

static void on_signal(uv_signal_t *handle, int number) {
    ShadowSet *set = handle->data;
    set->interrupted_by = number;
    delete_configuration(set);
}

// ---- Creating the configuration, and a dry run for each shadow webhook ----

// The webhook was sent a ConfigMap, which it may not expect, so a bad response is not a fault.
// Closing the connection is how Go's HTTP server handles a panic, so that is a fault only if no pod
// answered the proxy probe either.
static bool is_webhook_fault(const DoctorWebhook *webhook, DoctorSymptom symptom) {
    if (symptom == SYMPTOM_HUNG_UP)
        return !doctor_live_endpoint(webhook);
    return symptom <= SYMPTOM_PATH_NOT_FOUND;
}

static void send_dry_run(void *data);

static void on_shadow_dry_run(void *data) {
    ShadowWebhook *shadow = data;
    DoctorCollector *collector = shadow->set->collector;
    ShadowSet *set = shadow->set;
    Str message = shadow->run.message, failed = symptom_failed_webhook(message);
    bool in_force = str_is(failed, LAST_WEBHOOK) || str_eq(failed, shadow->name) ||
                    str_eq(symptom_denying_webhook(message), shadow->name);
    if (!in_force && kube_fetch_answered(shadow->run.fetch) &&
        uv_now(kube_client_loop(collector->client)) < set->deadline) {
        collector_after(collector, RETRY_DELAY_MS, &set->removing, send_dry_run, shadow);
        return;
    }
    shadow->webhook->shadow = in_force ? (KubeFetchStatus){KUBE_FETCH_OK}
                              : kube_fetch_answered(shadow->run.fetch)
                                  ? kube_fetch_failed(STR("its twin was not called"))
                                  : shadow->run.fetch;
    if (str_eq(failed, shadow->name) && is_webhook_fault(shadow->webhook, symptom_of(message)))
        doctor_add_failure(collector->arena, shadow->webhook, FAILURE_IN_SHADOW,
                           STR("a dry run through its twin"), message);
    if (--set->waiting == 0)
        delete_configuration(set);
}

static void send_dry_run(void *data) {
    ShadowWebhook *shadow = data;
    DoctorCollector *collector = shadow->set->collector;
    SampleTarget target = {{{STR(""), STR("v1"), STR("ConfigMap")}, STR("configmaps"), true}};
    Value object = sample_object(collector->arena, &target.kind, NO_VALUE,
                                 shadow->set->namespace_name, shadow_labels(shadow->set, shadow));
    AdmissionRequest request =
        sample_request(collector->arena, collector->evidence, &target, object);
    doctor_send_dry_run(collector, &request, &shadow->run, on_shadow_dry_run, shadow);
    if (collector->arena->exhausted)
        delete_configuration(shadow->set);
}

static void mark_all_untested(ShadowSet *set, Str reason) {
    for (size_t i = 0; i < set->shadows.len; i++)
        set->shadows.items[i].webhook->shadow = kube_fetch_failed(reason);
}

static void give_up(ShadowSet *set, Str reason, bool is_gone) {
    mark_all_untested(set, reason);
    finish(set, is_gone);
}

static void on_stored(ShadowSet *set, const KubeReply *reply) {
    DoctorCollector *collector = set->collector;
    set->uid = str_copy(collector->arena, value_text(reply->json, "metadata.uid"));
    set->waiting = set->shadows.len;
    set->deadline = uv_now(kube_client_loop(collector->client)) + PROPAGATION_TIMEOUT_MS;
    for (size_t i = 0; i < set->shadows.len; i++)
        collector_after(collector, RETRY_DELAY_MS, &set->removing, send_dry_run,
                        &set->shadows.items[i]);
    if (!set->uid.len)
        finish(set, false);
    else if (set->interrupted_by || collector->arena->exhausted)
        delete_configuration(set);
}

static void on_get_after_create(void *data, const KubeReply *reply) {
    ShadowSet *set = data;
    if (reply->ok)
        on_stored(set, reply);
    else
        give_up(set, STR("its twin could not be created"), kube_is_not_found(reply));
}

static void on_created(void *data, const KubeReply *reply) {
    ShadowSet *set = data;
    KubeRequest get = kube_get(set->collector->arena, set->target);
    if (reply->ok)
        on_stored(set, reply);
    else if (reply->status / 100 == 4)
        give_up(set, kube_fetch_status(set->collector->arena, reply, "create", set->target).reason,
                true);
    else // the configuration may have been stored all the same
        send_unguarded(set, &get, on_get_after_create);
}

static void create_configuration(ShadowSet *set) {
    DoctorCollector *collector = set->collector;
    KubeRequest request = kube_create(collector->arena, set->target, configuration(set));
    kube_group_hold(collector->group);
    for (size_t i = 0; i < COUNT_OF(set->signals); i++) {
        uv_signal_init(kube_client_loop(collector->client), &set->signals[i]);
        set->signals[i].data = set;
        uv_signal_start(&set->signals[i], on_signal, fatal_signals[i]);
    }
    send_unguarded(set, &request, on_created);
}

// The configuration is created only if the user has permission to delete it.
static void on_access(void *data, const KubeReply *reply) {
    ShadowSet *set = data;
    if (!reply->ok)
        mark_all_untested(set, str_copy(set->collector->arena, str_from(reply->error.message)));
    else if (value_is_true(value_path(reply->json, "status.allowed")))
        create_configuration(set);
    else
        mark_all_untested(set,
                          STR("--twin needs create and delete on mutatingwebhookconfigurations"));
}

static void review_delete_permission(ShadowSet *set) {
    Arena *arena = set->collector->arena;
    Value attributes = MAP_OF(arena, FIELD("verb", value_cstr("delete")),
                              FIELD("group", value_string(set->target.group)),
                              FIELD("resource", value_string(set->target.resource)),
                              FIELD("name", value_string(set->target.name)));
    KubeRequest request = kube_create(
        arena, kube_target("authorization.k8s.io/v1", "selfsubjectaccessreviews", STR(""), STR("")),
        MAP_OF(arena, FIELD("spec", MAP_OF(arena, FIELD("resourceAttributes", attributes)))));
    kube_group_send(set->collector->group, set->collector->arena, &request, on_access, set);
}

// If the pods were probed and none answered, the cause is already known, and a shadow webhook would
// only add a wait.
static bool needs_shadow(const DoctorWebhook *webhook) {
    const DoctorEndpoint *first = doctor_first_endpoint(webhook);
    bool was_probed = first && kube_fetch_answered(first->probe.fetch);
    return webhook->examined && (!was_probed || doctor_live_endpoint(webhook)) &&
           !doctor_has_side_effects(webhook);
}

void collect_shadow_webhooks(DoctorCollector *collector) {
    Arena *arena = collector->arena;
    DoctorEvidence *evidence = collector->evidence;
    ShadowSet *set = evidence->options.twin ? ARENA_NEW(arena, ShadowSet, 1) : NULL;
    if (!set || evidence->options.read_only)
        return;
    static const MatchCriteria everywhere;
    Str name = str_concat(arena, STR("0-usher-twin-"), str_slice(doctor_random_uid(arena), 0, 13));
    *set = (ShadowSet){collector,
                       kube_target(API_VERSION, "mutatingwebhookconfigurations", STR(""), name),
                       .namespace_name = sample_namespace(arena, evidence, &everywhere)};
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        ShadowWebhook shadow = {.set = set,
                                .webhook = &evidence->webhooks.items[i],
                                .name = str_format(arena, "n%zu.twin.usher.internal", i),
                                .label = str_format(arena, "%zu", i)};
        if (needs_shadow(shadow.webhook) && !VEC_PUSH(arena, &set->shadows, shadow))
            return;
    }
    if (set->shadows.len)
        review_delete_permission(set);
}

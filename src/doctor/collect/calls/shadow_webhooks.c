// doctor/collect/calls/shadow_webhooks.c: with --twin, registers a fail-closed copy of each webhook
// for a moment, to hear the error that `Ignore` or an earlier webhook hides, and to force a new TLS
// handshake.
//
// The copies are in one configuration whose name sorts first, and match only a ConfigMap with a
// random label. Its last webhook always fails, without dialling: that shows the configuration to be
// in force, and keeps the dry run from every other webhook.
//
// This is the only write that doctor makes, and the only DELETE, which names the UID.
#include "base/base64.h"
#include "data/build.h"
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/webhook.h"
#include "doctor/samples/sample.h"

#include <signal.h>

#define API_VERSION "admissionregistration.k8s.io/v1"
#define LAST_WEBHOOK "end.twin.usher.internal"
#define MAX_TIMEOUT_SECONDS 10
#define PAUSE_MS 200
#define PATIENCE_MS 5000

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

typedef struct Twins Twins;

typedef struct {
    Twins *all;
    DoctorWebhook *hook;
    Str name, label;
    DoctorDryRun run;
} Twin;

struct Twins {
    DoctorCollector *gather;
    KubeTarget target;
    Str namespace_name, uid;
    VEC(Twin) each;
    size_t waiting;
    uint64_t deadline;
    uv_signal_t signals[COUNT_OF(fatal_signals)];
    int interrupted_by;
    bool removing;
};

// ---- The configuration ----

static Value one(Arena *arena, const char *text) {
    return LIST_OF(arena, value_cstr(text));
}

static Value webhook(Arena *arena, Str name, Value client, Value versions, int64_t timeout,
                     Value labels) {
    Value rule = MAP_OF(
        arena, FIELD("apiGroups", one(arena, "")), FIELD("apiVersions", one(arena, "v1")),
        FIELD("resources", one(arena, "configmaps")), FIELD("operations", one(arena, "CREATE")));
    return MAP_OF(arena, FIELD("name", value_string(name)), FIELD("clientConfig", client),
                  FIELD("rules", LIST_OF(arena, rule)), FIELD("failurePolicy", value_cstr("Fail")),
                  FIELD("objectSelector", MAP_OF(arena, FIELD("matchLabels", labels))),
                  FIELD("sideEffects", value_cstr("None")),
                  FIELD("timeoutSeconds", value_int(timeout)),
                  FIELD("admissionReviewVersions", versions));
}

static Value labels_of(const Twins *all, const Twin *twin) {
    return MAP_OF(all->gather->arena, FIELD(SHADOW_WEBHOOK_LABEL, value_string(all->target.name)),
                  FIELD(SHADOW_WEBHOOK_LABEL "-of", twin ? value_string(twin->label) : NO_VALUE));
}

static Value encoded(Arena *arena, Str text) {
    Buf out = buf_in(arena);
    base64_encode(&out, text);
    return value_string(buf_str(&out));
}

// The API server shares connections among webhooks with the same bundle, so this one's differs.
static Value twin_webhook(const Twin *twin) {
    Arena *arena = twin->all->gather->arena;
    const DoctorWebhook *hook = twin->hook;
    Value client = value_field(hook->spec, "clientConfig");
    Str remark = str_format(arena, "\n# %.*s\n", STR_ARG(twin->all->target.name));
    if (hook->ca_bundle.len)
        client = value_with(arena, client, STR("caBundle"),
                            encoded(arena, str_concat(arena, hook->ca_bundle, remark)));
    return webhook(
        arena, twin->name, client, LIST_OF(arena, value_string(doctor_review_version(hook))),
        hook->timeout_seconds < MAX_TIMEOUT_SECONDS ? hook->timeout_seconds : MAX_TIMEOUT_SECONDS,
        labels_of(twin->all, twin));
}

static Value configuration(const Twins *all) {
    Arena *arena = all->gather->arena;
    ListBuilder webhooks = {.arena = arena};
    for (size_t i = 0; i < all->each.len; i++)
        list_add(&webhooks, twin_webhook(&all->each.items[i]));
    Value nowhere = MAP_OF(arena, FIELD("url", value_cstr("https://twin.invalid")),
                           FIELD("caBundle", encoded(arena, STR("not PEM"))));
    list_add(&webhooks,
             webhook(arena, STR(LAST_WEBHOOK), nowhere, one(arena, "v1"), 1, labels_of(all, NULL)));
    Value metadata = MAP_OF(
        arena, FIELD("name", value_string(all->target.name)), FIELD("labels", labels_of(all, NULL)),
        FIELD("annotations",
              MAP_OF(arena, FIELD("admissions.enforcer/disabled", value_cstr("true")))));
    return MAP_OF(arena, FIELD("apiVersion", value_cstr(API_VERSION)),
                  FIELD("kind", value_cstr("MutatingWebhookConfiguration")),
                  FIELD("metadata", metadata), FIELD("webhooks", list_finish(&webhooks)));
}

// ---- Removing it ----

static void finish(Twins *all, bool is_gone) {
    DoctorCollector *gather = all->gather;
    for (size_t i = 0; i < COUNT_OF(all->signals); i++)
        uv_close((uv_handle_t *)&all->signals[i], NULL);
    if (all->interrupted_by && is_gone)
        raise(all->interrupted_by); // closing the handles has restored its default action
    if (!is_gone)
        (void)VEC_PUSH(gather->arena, &gather->evidence->leftovers, all->target.name);
    collector_release(gather);
}

static void send_past_gate(Twins *all, const KubeRequest *request, KubeDone *done) {
    if (!kube_send(collector_client(all->gather), request, NULL, done, all))
        finish(all, false);
}

static void on_removed(void *data, const KubeReply *reply) {
    finish(data, reply->ok || kube_is_not_found(reply));
}

static void remove_twins(Twins *all) {
    if (all->removing || !all->uid.len)
        return;
    all->removing = true;
    // Of its own, so that a full arena cannot leave the configuration behind.
    Arena arena = arena_make(MIB);
    Value precondition = MAP_OF(&arena, FIELD("uid", value_string(all->uid)));
    KubeRequest request =
        kube_delete(&arena, all->target, MAP_OF(&arena, FIELD("preconditions", precondition)));
    request.repeatable = true;
    send_past_gate(all, &request, on_removed);
    arena_free(&arena);
}

static void on_signal(uv_signal_t *handle, int number) {
    Twins *all = handle->data;
    all->interrupted_by = number;
    remove_twins(all);
}

// ---- Trying each ----

// The webhook was sent a ConfigMap, which it may not expect, so what it answers is not held against
// it. Nor is hanging up, which is how Go's server ends a panic, unless it does that to a GET too.
static bool is_its_fault(const DoctorWebhook *hook, DoctorSymptom symptom) {
    if (symptom == SYMPTOM_HUNG_UP)
        return !doctor_live_endpoint(hook);
    return symptom <= SYMPTOM_PATH_NOT_FOUND;
}

static void try_twin(DoctorCollector *gather, void *data);

static void on_tried(DoctorCollector *gather, void *data) {
    Twin *twin = data;
    Twins *all = twin->all;
    Str message = twin->run.message, failed = symptom_failed_webhook(message);
    bool in_force = str_is(failed, LAST_WEBHOOK) || str_eq(failed, twin->name) ||
                    str_eq(symptom_denying_webhook(message), twin->name);
    if (!in_force && kube_fetch_answered(twin->run.fetch) &&
        uv_now(collector_loop(gather)) < all->deadline) {
        collector_after(gather, PAUSE_MS, &all->removing, try_twin, twin);
        return;
    }
    twin->hook->twin = in_force ? (KubeFetchStatus){KUBE_FETCH_OK}
                       : kube_fetch_answered(twin->run.fetch)
                           ? kube_fetch_failed(STR("its twin was not called"))
                           : twin->run.fetch;
    if (str_eq(failed, twin->name) && is_its_fault(twin->hook, symptom_of(message)))
        (void)VEC_PUSH(gather->arena, &twin->hook->failures,
                       ((DoctorCallFailure){FAILURE_IN_SHADOW, STR("a dry run through its twin"),
                                            message, symptom_of(message)}));
    if (--all->waiting == 0)
        remove_twins(all);
}

static void try_twin(DoctorCollector *gather, void *data) {
    Twin *twin = data;
    SampleTarget target = {{{STR(""), STR("v1"), STR("ConfigMap")}, STR("configmaps"), true}};
    Value object = sample_object(gather->arena, &target.kind, NO_VALUE, twin->all->namespace_name,
                                 labels_of(twin->all, twin));
    AdmissionRequest request = sample_request(gather->arena, gather->evidence, &target, object);
    doctor_send_dry_run(gather, &request, &twin->run, on_tried, twin);
    if (gather->arena->exhausted)
        remove_twins(twin->all);
}

static void give_up(Twins *all, KubeFetchStatus why, bool is_gone) {
    for (size_t i = 0; i < all->each.len; i++)
        all->each.items[i].hook->twin = kube_fetch_failed(why.reason);
    finish(all, is_gone);
}

static void on_stored(Twins *all, const KubeReply *reply) {
    DoctorCollector *gather = all->gather;
    all->uid = str_copy(gather->arena, value_text(reply->json, "metadata.uid"));
    all->waiting = all->each.len;
    all->deadline = uv_now(collector_loop(gather)) + PATIENCE_MS;
    for (size_t i = 0; i < all->each.len; i++)
        collector_after(gather, PAUSE_MS, &all->removing, try_twin, &all->each.items[i]);
    if (!all->uid.len)
        finish(all, false);
    else if (all->interrupted_by || gather->arena->exhausted)
        remove_twins(all);
}

static void on_looked_for(void *data, const KubeReply *reply) {
    Twins *all = data;
    if (reply->ok)
        on_stored(all, reply);
    else
        give_up(all, kube_fetch_failed(STR("its twin could not be created")),
                kube_is_not_found(reply));
}

static void on_created(void *data, const KubeReply *reply) {
    Twins *all = data;
    KubeRequest look = kube_get(all->gather->arena, all->target);
    if (reply->ok)
        on_stored(all, reply);
    else if (reply->status / 100 == 4)
        give_up(all, collector_status(all->gather, reply, "create", all->target), true);
    else // it may have been stored all the same
        send_past_gate(all, &look, on_looked_for);
}

static void create_twins(Twins *all) {
    DoctorCollector *gather = all->gather;
    KubeRequest request = kube_create(gather->arena, all->target, configuration(all));
    collector_hold(gather);
    for (size_t i = 0; i < COUNT_OF(all->signals); i++) {
        uv_signal_init(collector_loop(gather), &all->signals[i]);
        all->signals[i].data = all;
        uv_signal_start(&all->signals[i], on_signal, fatal_signals[i]);
    }
    send_past_gate(all, &request, on_created);
}

// Nothing is created by one who could not remove it.
static void on_access(DoctorCollector *gather, void *data, const KubeReply *reply) {
    (void)gather;
    Twins *all = data;
    if (value_is_true(value_path(reply->json, "status.allowed"))) {
        create_twins(all);
        return;
    }
    for (size_t i = 0; i < all->each.len; i++)
        all->each.items[i].hook->twin = kube_fetch_failed(
            STR("--twin needs create and delete on mutatingwebhookconfigurations"));
}

static void ask_for_access(Twins *all) {
    Arena *arena = all->gather->arena;
    Value attributes = MAP_OF(arena, FIELD("verb", value_cstr("delete")),
                              FIELD("group", value_string(all->target.group)),
                              FIELD("resource", value_string(all->target.resource)),
                              FIELD("name", value_string(all->target.name)));
    KubeRequest request = kube_create(
        arena, kube_target("authorization.k8s.io/v1", "selfsubjectaccessreviews", STR(""), STR("")),
        MAP_OF(arena, FIELD("spec", MAP_OF(arena, FIELD("resourceAttributes", attributes)))));
    collector_send(all->gather, &request, on_access, all);
}

// Where no pod answered a knock, the cause is known and a twin would only wait.
static bool deserves_twin(const DoctorWebhook *hook) {
    const DoctorBackend *backend = hook->backend;
    bool was_knocked = backend && backend->ready_count &&
                       kube_fetch_answered(backend->endpoints.items[0].knock.fetch);
    return hook->examined && (!was_knocked || doctor_live_endpoint(hook)) &&
           (hook->kind == WEBHOOK_CONVERSION ||
            str_has_prefix(value_text(hook->spec, "sideEffects"), STR("None")));
}

void collect_shadow_webhooks(DoctorCollector *gather) {
    Arena *arena = gather->arena;
    DoctorEvidence *evidence = gather->evidence;
    Twins *all = evidence->options.twin ? ARENA_NEW(arena, Twins, 1) : NULL;
    if (!all || evidence->options.read_only)
        return;
    static const MatchCriteria everywhere;
    Str name = str_concat(arena, STR("0-usher-twin-"), str_slice(doctor_random_uid(arena), 0, 13));
    *all = (Twins){gather, kube_target(API_VERSION, "mutatingwebhookconfigurations", STR(""), name),
                   .namespace_name = sample_namespace(arena, evidence, &everywhere)};
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        Twin twin = {all, &evidence->hooks.items[i],
                     str_format(arena, "n%zu.twin.usher.internal", i), str_format(arena, "%zu", i)};
        if (deserves_twin(twin.hook) && !VEC_PUSH(arena, &all->each, twin))
            return;
    }
    if (all->each.len)
        ask_for_access(all);
}

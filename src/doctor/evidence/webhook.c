#include "doctor/evidence/webhook.h"

#include "base/base64.h"
#include "data/build.h"
#include "data/json.h"
#include "data/pointer.h"
#include "doctor/evidence/pod.h"
#include "policy/standalone.h"

#define DEFAULT_TIMEOUT_SECONDS 10
#define CONVERSION_TIMEOUT_SECONDS 30
#define DEFAULT_PORT 443
// A request that took longer than this is not repeated, since the run may already have waited a
// full probe timeout.
#define MAX_REPEATED_WAIT_MS 2500
#define MATCH_MEMORY (64 * MIB)

static void read_client(Arena *arena, DoctorWebhook *webhook) {
    Value client = value_field(webhook->spec, "clientConfig"),
          service = value_field(client, "service");
    Buf bundle = buf_in(arena);
    Str encoded = value_text(client, "caBundle");
    webhook->ca_bundle = base64_decode(&bundle, encoded) ? buf_str(&bundle) : encoded;
    Url url;
    Diag unused = {0};
    if (value_is_set(service)) {
        webhook->host = str_format(arena, "%.*s.%.*s.svc", STR_ARG(value_text(service, "name")),
                                   STR_ARG(value_text(service, "namespace")));
        webhook->port = value_int_or(value_field(service, "port"), DEFAULT_PORT);
        webhook->path = value_text(service, "path");
    } else if (url_parse(arena, value_text(client, "url"), "https", &url, &unused)) {
        webhook->host = url.host;
        webhook->port = url.port;
        webhook->path = url.path;
    }
}

bool doctor_read_webhooks(Arena *arena, Value parent, DoctorWebhookVec *out) {
    Str kind = value_text(parent, "kind");
    DoctorWebhook common = {.configuration = object_name(parent), .parent = parent};
    if (str_is(kind, "CustomResourceDefinition")) {
        if (!str_is(value_text(parent, "spec.conversion.strategy"), "Webhook"))
            return true;
        common.kind = WEBHOOK_CONVERSION;
        common.name = common.configuration;
        common.spec = value_path(parent, "spec.conversion.webhook");
        common.fails_closed = true;
        common.timeout_seconds = CONVERSION_TIMEOUT_SECONDS;
        read_client(arena, &common);
        return VEC_PUSH(arena, out, common);
    }
    Value webhooks = value_field(parent, "webhooks");
    for (size_t i = 0; i < value_item_count(webhooks); i++) {
        DoctorWebhook webhook = common;
        webhook.kind =
            str_has_prefix(kind, STR("Mutating")) ? WEBHOOK_MUTATING : WEBHOOK_VALIDATING;
        webhook.spec = webhooks.items[i];
        webhook.index = i;
        webhook.name = value_text(webhook.spec, "name");
        webhook.fails_closed = !str_is(value_text(webhook.spec, "failurePolicy"), "Ignore");
        webhook.timeout_seconds =
            value_int_or(value_field(webhook.spec, "timeoutSeconds"), DEFAULT_TIMEOUT_SECONDS);
        read_client(arena, &webhook);
        if (!match_read_webhook(arena, webhook.spec, &webhook.criteria) ||
            !VEC_PUSH(arena, out, webhook))
            return false;
    }
    return true;
}

const char *doctor_webhook_kind(const DoctorWebhook *webhook) {
    static const char *const names[] = {"mutating", "validating", "conversion"};
    return names[webhook->kind];
}

Str doctor_webhook_label(Arena *arena, const DoctorEvidence *evidence,
                         const DoctorWebhook *webhook) {
    for (size_t i = 0; i < evidence->webhooks.len; i++)
        if (&evidence->webhooks.items[i] != webhook &&
            str_eq(evidence->webhooks.items[i].name, webhook->name))
            return str_format(arena, "%.*s (%s, in %.*s)", STR_ARG(webhook->name),
                              doctor_webhook_kind(webhook), STR_ARG(webhook->configuration));
    return webhook->name;
}

Str doctor_webhook_pointer(Arena *arena, const DoctorWebhook *webhook, const char *field) {
    return webhook->kind == WEBHOOK_CONVERSION
               ? str_format(arena, "/spec/conversion/webhook/%s", field)
               : str_format(arena, "/webhooks/%zu/%s", webhook->index, field);
}

Str doctor_webhook_target(Arena *arena, const DoctorWebhook *webhook) {
    Value service = value_path(webhook->spec, "clientConfig.service");
    if (!value_is_set(service))
        return url_origin(
            arena, &(Url){STR("https"), .host = webhook->host, .port = (uint16_t)webhook->port});
    return str_format(arena, "%.*s/%.*s:%d", STR_ARG(value_text(service, "namespace")),
                      STR_ARG(value_text(service, "name")), (int)webhook->port);
}

bool doctor_same_address(const DoctorWebhook *a, const DoctorWebhook *b) {
    return str_eq(a->host, b->host) && a->port == b->port && str_eq(a->path, b->path);
}

bool doctor_webhook_has_url(Arena *arena, const DoctorWebhook *webhook, Str url) {
    Url called;
    Diag unused = {0};
    Str path = str_slice(webhook->path, 0, str_find_char(webhook->path, '?'));
    if (!url_parse(arena, str_slice(url, 0, str_find_char(url, '?')), "https", &called, &unused))
        return true;
    str_take_suffix(&called.path, STR("/"));
    str_take_suffix(&path, STR("/"));
    return str_eq_nocase(called.host, webhook->host) && called.port == webhook->port &&
           (str_eq(called.path, path) || str_contains(called.path, STR("%")));
}

Str doctor_field_manager(Arena *arena, const DoctorWebhook *webhook, const char *field) {
    Buf pointer = buf_in(arena);
    if (webhook->kind == WEBHOOK_CONVERSION) {
        buf_add_cstr(&pointer, "/f:spec/f:conversion/f:webhook");
    } else {
        buf_add_cstr(&pointer, "/f:webhooks/k:");
        pointer_add_escaped(
            &pointer, json_text(arena, MAP_OF(arena, FIELD("name", value_string(webhook->name)))));
    }
    for (Str rest = str_from(field), step; str_next_part(&rest, '/', &step);)
        buf_printf(&pointer, "/f:%.*s", STR_ARG(step));
    return object_field_manager(arena, webhook->parent, buf_str(&pointer));
}

Str doctor_stored_version(const DoctorWebhook *webhook) {
    Value versions = value_path(webhook->parent, "spec.versions");
    for (size_t i = 0; i < value_item_count(versions); i++)
        if (value_is_true(value_field(versions.items[i], "storage")))
            return value_text(versions.items[i], "name");
    return STR("");
}

bool doctor_has_side_effects(const DoctorWebhook *webhook) {
    return webhook->kind != WEBHOOK_CONVERSION &&
           !str_has_prefix(value_text(webhook->spec, "sideEffects"), STR("None"));
}

bool doctor_is_never_called(const DoctorWebhook *webhook) {
    if (webhook->kind != WEBHOOK_CONVERSION)
        return webhook->criteria.rules.len == 0;
    Value versions = value_path(webhook->parent, "spec.versions");
    for (size_t i = 0; i < value_item_count(versions); i++)
        if (value_is_true(value_field(versions.items[i], "served")) &&
            !value_is_true(value_field(versions.items[i], "storage")))
            return false;
    return value_item_count(value_path(webhook->parent, "status.storedVersions")) <= 1;
}

int64_t doctor_last_change(const DoctorWebhook *webhook) {
    int64_t last = timestamp_seconds(value_path(webhook->parent, "metadata.creationTimestamp"));
    Value entries = value_path(webhook->parent, "metadata.managedFields");
    for (size_t i = 0; i < value_item_count(entries); i++) {
        int64_t time = timestamp_seconds(value_field(entries.items[i], "time"));
        last = time > last ? time : last;
    }
    for (size_t i = 0; webhook->backend && i < webhook->backend->ready_count; i++) {
        Value ready = pod_condition(webhook->backend->endpoints.items[i].pod, "Ready");
        int64_t time = timestamp_seconds(value_field(ready, "lastTransitionTime"));
        last = time > last ? time : last;
    }
    return last;
}

const DoctorCallFailure *doctor_failed_call(const DoctorWebhook *webhook, DoctorSymptom symptom) {
    for (size_t i = 0; i < webhook->failures.len; i++)
        if (webhook->failures.items[i].symptom == symptom)
            return &webhook->failures.items[i];
    return NULL;
}

void doctor_add_failure(Arena *arena, DoctorWebhook *webhook, DoctorFailureSource seen_in,
                        Str where, Str message) {
    DoctorCallFailure failure = {
        .seen_in = seen_in, .where = where, .message = message, .symptom = symptom_of(message)};
    if (!doctor_failed_call(webhook, failure.symptom))
        (void)VEC_PUSH(arena, &webhook->failures, failure);
}

const DoctorEndpoint *doctor_first_endpoint(const DoctorWebhook *webhook) {
    const DoctorBackend *backend = webhook->backend;
    return backend && backend->ready_count ? backend->endpoints.items : NULL;
}

const DoctorEndpoint *doctor_live_endpoint(const DoctorWebhook *webhook) {
    for (size_t i = 0; webhook->backend && i < webhook->backend->ready_count; i++)
        if (proxy_was_answered(&webhook->backend->endpoints.items[i].probe))
            return &webhook->backend->endpoints.items[i];
    return NULL;
}

const DoctorEndpoint *doctor_prompt_endpoint(const DoctorWebhook *webhook) {
    for (size_t i = 0; i < webhook->reviews.len; i++) {
        const DoctorReview *review = &webhook->reviews.items[i];
        if (proxy_was_answered(&review->answer) &&
            review->answer.elapsed_ms <= 2 * (uint64_t)MAX_REPEATED_WAIT_MS)
            return review->endpoint;
    }
    return webhook->examined && !webhook->reviews.len ? doctor_live_endpoint(webhook) : NULL;
}

KubeFetchStatus doctor_can_repeat_dry_run(Arena *arena, const DoctorEvidence *evidence,
                                          const AdmissionRequest *request) {
    const DoctorWebhookVec *all = &evidence->webhooks;
    for (const DoctorWebhook *slow = all->items; slow < all->items + all->len; slow++) {
        const DoctorDryRun *run = slow->dry_run;
        for (size_t i = 0; run->elapsed_ms > MAX_REPEATED_WAIT_MS && i < all->len; i++) {
            const DoctorWebhook *other = &all->items[i];
            bool has_timed_out = (uint64_t)other->timeout_seconds * 1000 <= run->elapsed_ms ||
                                 run->fetch.state != KUBE_FETCH_OK;
            if (has_timed_out && !doctor_prompt_endpoint(other) &&
                doctor_would_call(evidence, other, request) &&
                doctor_would_call(evidence, other, &slow->sample.request))
                return kube_fetch_failed(str_format(arena, "a dry run (%.*s) is too slow to repeat",
                                                    STR_ARG(run->description)));
        }
    }
    return (KubeFetchStatus){KUBE_FETCH_OK};
}

static DoctorMatch try_condition(Arena *arena, const ClusterView *view,
                                 const AdmissionRequest *request, Value condition) {
    Source source = {STR("matchConditions"), value_text(condition, "expression")};
    Str name = value_text(condition, "name");
    DoctorMatch out = {WEBHOOK_CALLED, .condition = condition};
    StandaloneResult result;
    Diag diag = {0};
    if (!standalone_evaluate(arena, &(StandaloneExpression){&source, request}, view, &result,
                             &diag)) {
        out.outcome = WEBHOOK_MATCH_UNKNOWN;
        out.why = str_format(arena, "the condition '%.*s' cannot be evaluated here: %s",
                             STR_ARG(name), diag.message);
    } else if (result.value.kind != VALUE_BOOL) {
        out.outcome = WEBHOOK_CONDITION_ERROR;
        out.why = str_format(arena, "the condition '%.*s' resulted in error: %.*s", STR_ARG(name),
                             STR_ARG(result.error.len ? result.error : STR("not a bool")));
    } else if (!result.value.boolean) {
        out.outcome = WEBHOOK_CONDITION_FALSE;
        out.why = str_format(arena, "the condition '%.*s' is false", STR_ARG(name));
    }
    return out;
}

DoctorMatch doctor_match_webhook(Arena *arena, const ClusterView *view,
                                 const DoctorWebhook *webhook, const AdmissionRequest *request) {
    Matcher matcher = {.arena = arena, .view = view, .request = request, .object = request->object};
    Match match = match_request(&matcher, &webhook->criteria);
    if (match.outcome != MATCH_YES)
        return (DoctorMatch){match.outcome >= MATCH_FAILED ? WEBHOOK_MATCH_UNKNOWN
                                                           : WEBHOOK_NOT_MATCHED,
                             match, .why = match_explain(&matcher, &webhook->criteria, &match)};
    // As in the API server, one false condition skips the webhook even if other conditions have
    // errors.
    DoctorMatch out = {WEBHOOK_CALLED};
    Value conditions = value_field(webhook->spec, "matchConditions");
    for (size_t i = 0; i < value_item_count(conditions); i++) {
        DoctorMatch one = try_condition(arena, view, request, conditions.items[i]);
        if (one.outcome == WEBHOOK_CONDITION_FALSE) {
            out = one;
            break;
        }
        if (one.outcome > out.outcome)
            out = one;
    }
    out.match = match;
    return out;
}

DoctorMatch evidence_match(Arena *arena, const DoctorEvidence *evidence,
                           const DoctorWebhook *webhook, const AdmissionRequest *request) {
    ClusterView view = evidence_view(evidence);
    return webhook->kind == WEBHOOK_CONVERSION
               ? (DoctorMatch){WEBHOOK_CALLED}
               : doctor_match_webhook(arena, &view, webhook, request);
}

bool doctor_would_call(const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                       const AdmissionRequest *request) {
    // Some checks call this for every pair of webhooks, and each call compiles the conditions
    // again, so the memory is freed at once.
    Arena scratch = arena_make(MATCH_MEMORY);
    bool is_called = webhook->kind != WEBHOOK_CONVERSION &&
                     evidence_match(&scratch, evidence, webhook, request).outcome == WEBHOOK_CALLED;
    arena_free(&scratch);
    return is_called;
}

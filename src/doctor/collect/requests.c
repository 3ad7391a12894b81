#include "doctor/collect/requests.h"

#include "base/base64.h"
#include "data/build.h"
#include "data/diff.h"
#include "data/json.h"
#include "doctor/samples/sample.h"

#include <openssl/rand.h>

// The API server's own limit on a request's body.
#define MAX_ANSWER_BYTES (3 * MIB)
// For the way through the API server, which a call by the API server itself does not take.
#define PROXY_ALLOWANCE_MS 1000

typedef struct {
    KubeTarget target;
    const char *verb;
    void *out;
    DoctorDone *then;
    void *data;
} Probe;

static void send_probe(DoctorCollector *gather, const KubeRequest *request, DoctorReplied *replied,
                       Probe probe) {
    Probe *kept = ARENA_NEW(gather->arena, Probe, 1);
    if (!kept)
        return;
    *kept = probe;
    collector_send(gather, request, replied, kept);
}

// As opposed to a 403 from admission.
static bool is_unauthorised(const KubeReply *reply) {
    return reply->status == 403 && str_contains(reply->message, STR(" is forbidden: User \"")) &&
           !symptom_denying_webhook(reply->message).len;
}

// ---- Dry runs ----

static void on_dry_run(DoctorCollector *gather, void *data, const KubeReply *reply) {
    const Probe *probe = data;
    DoctorDryRun *out = probe->out;
    *out = (DoctorDryRun){{KUBE_FETCH_OK}, out->description, reply->ok,
                          reply->status,   reply->message,   reply->ok ? reply->json : NO_VALUE,
                          reply->warnings, reply->elapsed_ms};
    if (reply->timed_out)
        out->fetch =
            kube_fetch_failed(str_format(gather->arena, "a dry run (%.*s) got no answer in %d s",
                                         STR_ARG(out->description), PROBE_TIMEOUT_MS / 1000));
    else if (reply->status == 0 || is_unauthorised(reply))
        out->fetch = collector_status(gather, reply, probe->verb, probe->target);
    if (probe->then)
        probe->then(gather, probe->data);
}

void doctor_send_dry_run(DoctorCollector *gather, const AdmissionRequest *request,
                         DoctorDryRun *out, DoctorDone *then, void *data) {
    Arena *arena = gather->arena;
    Gvr resource = request->request_resource;
    KubeTarget target = {
        resource.group,    resource.version,
        resource.resource, request_is_namespaced(request) ? request->namespace_name : STR(""),
        request->name,     request->request_subresource};
    bool creates = request->operation == OPERATION_CREATE;
    KubeRequest write =
        creates ? kube_create(arena, target, request->object)
                : kube_json_patch(arena, target,
                                  diff_patch(arena, request->old_object, request->object));
    kube_dry_run(arena, &write);
    write.timeout_ms = PROBE_TIMEOUT_MS;
    if (request->operation > OPERATION_UPDATE || (creates && target.subresource.len))
        write.invalid = "only creating and updating an object are safe to try as dry runs";
    *out = (DoctorDryRun){.description = sample_describe(arena, request)};
    send_probe(gather, &write, on_dry_run,
               (Probe){target, creates ? "create" : "patch", out, then, data});
}

// ---- Through the proxy ----

static bool is_status(const KubeReply *reply) {
    return str_is(value_text(reply->json, "kind"), "Status");
}

// The API server did not dial: the pod has gone, or admission refused the CONNECT.
static bool was_stopped(const KubeReply *reply) {
    return is_status(reply) &&
           (str_is(value_text(reply->json, "details.kind"), "pods") ||
            str_has_prefix(reply->message, STR("admission webhook \"")) ||
            symptom_failed_webhook(reply->message).len ||
            str_is(reply->message, "address not allowed") || reply->status == 429);
}

static bool dial_failed(const KubeReply *reply) {
    return reply->status >= 400 &&
           (str_has_prefix(reply->message, STR("error trying to reach service")) ||
            (is_status(reply) && str_contains(reply->message, STR("Address is not allowed"))));
}

static void on_answer(DoctorCollector *gather, void *data, const KubeReply *reply) {
    const Probe *probe = data;
    DoctorProxyReply *out = probe->out;
    *out = (DoctorProxyReply){{KUBE_FETCH_OK}, out->port, .elapsed_ms = reply->elapsed_ms};
    Diag unused = {0};
    if (reply->timed_out) {
        out->symptom = SYMPTOM_DEADLINE;
        out->error =
            str_format(gather->arena, "no answer in %d s", (int)((reply->elapsed_ms + 500) / 1000));
    } else if (reply->status == 0 ||
               (is_unauthorised(reply) && str_contains(reply->message, STR("pods/proxy")))) {
        out->fetch = collector_status(gather, reply, probe->verb, probe->target);
    } else if (dial_failed(reply)) {
        out->error = symptom_cause(reply->message);
        out->symptom = symptom_of(out->error);
    } else if (was_stopped(reply)) {
        out->fetch = kube_fetch_failed(str_format(
            gather->arena, "the API server would not proxy to it: %.*s", STR_ARG(reply->message)));
    } else {
        out->status = reply->status;
        out->body = reply->body;
        if (!json_parse_text(gather->arena, reply->body, &out->json, &unused))
            out->json = NO_VALUE;
    }
    if (probe->then)
        probe->then(gather, probe->data);
}

KubeRequest doctor_proxy_request(Arena *arena, DoctorProxyTarget knock, Str path,
                                 KubeTarget *target) {
    Str name =
        str_format(arena, "%s:%.*s:%d", knock.scheme, STR_ARG(knock.pod_name), (int)knock.port);
    *target = kube_target("v1", "pods", knock.namespace_name, name);
    target->subresource = STR("proxy");
    KubeRequest request = kube_get(arena, *target);
    Buf whole = buf_in(arena);
    buf_add(&whole, request.path);
    str_take_prefix(&path, STR("/"));
    for (bool more = true; more;) {
        Str segment;
        more = str_cut(path, '/', &segment, &path);
        if (str_is(segment, ".."))
            request.invalid = "its path leads out of the pod's proxy";
        buf_add_char(&whole, '/');
        url_add_escaped(&whole, segment);
    }
    request.path = buf_str(&whole);
    request.timeout_ms = knock.timeout_ms;
    request.reply_limit = MAX_ANSWER_BYTES;
    request.raw = request.once = true;
    if (knock.pod_name.len == 0)
        request.invalid = "its endpoint is not a pod, so the API server has no proxy to it";
    return request;
}

void doctor_send_proxy_probe(DoctorCollector *gather, DoctorProxyTarget knock,
                             DoctorProxyReply *out, DoctorDone *then, void *data) {
    Probe probe = {.verb = "get", out, then, data};
    KubeRequest request = doctor_proxy_request(gather->arena, knock, STR("/"), &probe.target);
    *out = (DoctorProxyReply){.port = knock.port};
    send_probe(gather, &request, on_answer, probe);
}

static bool may_have_side_effects(const DoctorWebhook *hook) {
    Str effects = value_text(hook->spec, "sideEffects");
    return hook->kind != WEBHOOK_CONVERSION && !str_has_prefix(effects, STR("None"));
}

void doctor_send_review(DoctorCollector *gather, const DoctorWebhook *hook,
                        const DoctorEndpoint *endpoint, Value review, DoctorReview *out,
                        DoctorDone *then, void *data) {
    uint64_t patience = (uint64_t)hook->timeout_seconds * 1000 + PROXY_ALLOWANCE_MS;
    DoctorProxyTarget knock = {hook->backend->namespace_name, endpoint->pod_name, "https",
                               endpoint->port, size_min(patience, PROBE_TIMEOUT_MS)};
    Probe probe = {.verb = "create", &out->answer, then, data};
    KubeRequest request = doctor_proxy_request(gather->arena, knock, hook->path, &probe.target);
    request.method = "POST";
    request.body = json_text(gather->arena, review);
    if (may_have_side_effects(hook))
        request.invalid = "it does not declare that a dry run has no side effects";
    *out = (DoctorReview){endpoint, review, {.port = endpoint->port}};
    send_probe(gather, &request, on_answer, probe);
}

// ---- Reviews ----

Str doctor_random_uid(Arena *arena) {
    uint32_t words[4] = {0};
    (void)RAND_bytes((unsigned char *)words, sizeof words); // it need only be unlikely to repeat
    return str_format(arena, "%08x-%04x-4%03x-8%03x-%04x%08x", words[0], words[1] >> 16,
                      words[1] & 0xfff, words[2] >> 20, words[2] & 0xffff, words[3]);
}

Str doctor_review_version(const DoctorWebhook *hook) {
    Value versions =
        value_field(hook->spec, hook->kind == WEBHOOK_CONVERSION ? "conversionReviewVersions"
                                                                 : "admissionReviewVersions");
    for (size_t i = 0; i < value_item_count(versions); i++) {
        Str version = value_str(versions.items[i]);
        if (str_is(version, "v1") || str_is(version, "v1beta1"))
            return version;
    }
    return STR("v1");
}

Value doctor_make_review(Arena *arena, const DoctorWebhook *hook, const AdmissionRequest *request) {
    MapBuilder fields =
        map_builder_from(arena, request_to_value(arena, request, request->resource, request->kind));
    map_set(&fields, "uid", value_string(doctor_random_uid(arena)));
    map_set(&fields, "object", request->object);
    map_set(&fields, "oldObject", request->old_object);
    map_set(&fields, "dryRun", value_bool(true));
    Str version = str_concat(arena, STR("admission.k8s.io/"), doctor_review_version(hook));
    return MAP_OF(arena, FIELD("kind", value_cstr("AdmissionReview")),
                  FIELD("apiVersion", value_string(version)),
                  FIELD("request", map_finish(&fields)));
}

Value response_patch(Arena *arena, const DoctorProxyReply *answer) {
    Str encoded = value_text(answer->json, "response.patch");
    Buf text = buf_in(arena);
    Value patch = value_null();
    Diag unused = {0};
    if (encoded.len && (!base64_decode(&text, encoded) ||
                        !json_parse_text(arena, buf_str(&text), &patch, &unused)))
        return NO_VALUE;
    if (patch.kind == VALUE_NULL)
        return value_list(NULL, 0);
    return patch.kind == VALUE_LIST ? patch : NO_VALUE;
}

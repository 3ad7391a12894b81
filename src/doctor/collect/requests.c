#include "doctor/collect/requests.h"

#include "data/build.h"
#include "data/diff.h"
#include "data/json.h"
#include "doctor/evidence/webhook.h"
#include "doctor/samples/sample.h"

// The API server's own limit on a request's body.
#define MAX_ANSWER_BYTES (3 * MIB)
// Extra time for the hop through the proxy, which the API server's own calls do not make.
#define PROXY_ALLOWANCE_MS 1000

typedef struct {
    Arena *arena;
    KubeTarget target;
    const char *verb;
    void *out;
    KubeCallback *done;
    void *data;
    bool expects_audit_id;
} PendingRequest;

static void send_request(DoctorCollector *collector, const KubeRequest *request, KubeDone *replied,
                         PendingRequest pending) {
    PendingRequest *kept = ARENA_NEW(collector->arena, PendingRequest, 1);
    if (!kept)
        return;
    *kept = pending;
    kept->arena = collector->arena;
    kept->expects_audit_id = collector->has_seen_audit_id;
    kube_group_send(collector->group, collector->arena, request, replied, kept);
}

static bool is_status(const KubeReply *reply) {
    return str_is(value_text(reply->json, "kind"), "Status");
}

// ---- Dry runs ----

// The API server refuses a write with a Status. Any other failure says nothing about admission.
static bool is_verdict(const KubeReply *reply) {
    return reply->ok || (is_status(reply) && !kube_is_rbac_denial(reply));
}

static void on_dry_run(void *data, const KubeReply *reply) {
    const PendingRequest *pending = data;
    DoctorDryRun *out = pending->out;
    *out = (DoctorDryRun){.fetch = {KUBE_FETCH_OK},
                          .description = out->description,
                          .ok = reply->ok,
                          .status = reply->status,
                          .message = reply->message,
                          .object = reply->ok ? reply->json : NO_VALUE,
                          .warnings = reply->warnings,
                          .elapsed_ms = reply->elapsed_ms};
    if (reply->timed_out)
        out->fetch =
            kube_fetch_failed(str_format(pending->arena, "a dry run (%.*s) got no answer in %d s",
                                         STR_ARG(out->description), PROBE_TIMEOUT_MS / 1000));
    else if (reply->status == 0 || !is_verdict(reply))
        out->fetch = kube_fetch_status(pending->arena, reply, pending->verb, pending->target);
    if (pending->done)
        pending->done(pending->data);
}

KubeTarget doctor_request_target(const AdmissionRequest *request) {
    Gvr resource = request->request_resource;
    return (KubeTarget){.group = resource.group,
                        .version = resource.version,
                        .resource = resource.resource,
                        .namespace_name =
                            request_is_namespaced(request) ? request->namespace_name : STR(""),
                        .name = request->name,
                        .subresource = request->request_subresource};
}

void doctor_send_dry_run(DoctorCollector *collector, const AdmissionRequest *request,
                         DoctorDryRun *out, KubeCallback *done, void *data) {
    Arena *arena = collector->arena;
    KubeTarget target = doctor_request_target(request);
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
    send_request(collector, &write, on_dry_run,
                 (PendingRequest){.target = target,
                                  .verb = creates ? "create" : "patch",
                                  .out = out,
                                  .done = done,
                                  .data = data});
}

// ---- Through the proxy ----

// The API server did not dial: the pod has gone, or admission refused the CONNECT.
static bool was_not_dialled(const KubeReply *reply) {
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

static void on_answer(void *data, const KubeReply *reply) {
    const PendingRequest *pending = data;
    DoctorProxyReply *out = pending->out;
    *out = (DoctorProxyReply){{KUBE_FETCH_OK}, out->port, .elapsed_ms = reply->elapsed_ms};
    Diag unused = {0};
    if (reply->timed_out) {
        out->symptom = SYMPTOM_DEADLINE;
        out->error = str_format(pending->arena, "no answer in %d s",
                                (int)((reply->elapsed_ms + 500) / 1000));
    } else if (reply->status == 0 ||
               (kube_is_rbac_denial(reply) && str_contains(reply->message, STR("pods/proxy")))) {
        out->fetch = kube_fetch_status(pending->arena, reply, pending->verb, pending->target);
    } else if (pending->expects_audit_id && !reply->has_audit_id) {
        // A pod may answer anything, so only the header tells its answer from a gateway's page.
        Str path = kube_path(pending->arena, pending->target);
        out->fetch = kube_fetch_failed(
            str_format(pending->arena, "something in front of the API server answered %.*s with %d",
                       STR_ARG(path), reply->status));
    } else if (dial_failed(reply)) {
        out->error = symptom_cause(reply->message);
        out->symptom = symptom_of(out->error);
    } else if (was_not_dialled(reply)) {
        out->fetch = kube_fetch_failed(str_format(
            pending->arena, "the API server would not proxy to it: %.*s", STR_ARG(reply->message)));
    } else {
        out->status = reply->status;
        out->body = reply->body;
        if (!json_parse_text(pending->arena, reply->body, &out->json, &unused))
            out->json = NO_VALUE;
    }
    if (pending->done)
        pending->done(pending->data);
}

KubeRequest doctor_proxy_request(Arena *arena, DoctorProxyTarget proxy, Str path,
                                 KubeTarget *target) {
    Str name =
        str_format(arena, "%s:%.*s:%d", proxy.scheme, STR_ARG(proxy.pod_name), (int)proxy.port);
    *target = kube_target("v1", "pods", proxy.namespace_name, name);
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
    request.timeout_ms = proxy.timeout_ms;
    request.reply_limit = MAX_ANSWER_BYTES;
    request.raw = request.once = true;
    if (proxy.pod_name.len == 0)
        request.invalid = "its endpoint is not a pod, so the API server has no proxy to it";
    return request;
}

void doctor_send_proxy_probe(DoctorCollector *collector, DoctorProxyTarget proxy,
                             DoctorProxyReply *out, KubeCallback *done, void *data) {
    PendingRequest pending = {.verb = "get", out, done, data};
    KubeRequest request = doctor_proxy_request(collector->arena, proxy, STR("/"), &pending.target);
    *out = (DoctorProxyReply){.port = proxy.port};
    send_request(collector, &request, on_answer, pending);
}

void doctor_send_review(DoctorCollector *collector, const DoctorWebhook *webhook,
                        const DoctorEndpoint *endpoint, Value review, DoctorReview *out,
                        KubeCallback *done, void *data) {
    uint64_t timeout_ms = (uint64_t)webhook->timeout_seconds * 1000 + PROXY_ALLOWANCE_MS;
    DoctorProxyTarget proxy = {.namespace_name = webhook->backend->namespace_name,
                               .pod_name = endpoint->pod_name,
                               .scheme = "https",
                               .port = endpoint->port,
                               .timeout_ms = size_min(timeout_ms, PROBE_TIMEOUT_MS)};
    PendingRequest pending = {.verb = "create", &out->answer, done, data};
    KubeRequest request =
        doctor_proxy_request(collector->arena, proxy, webhook->path, &pending.target);
    request.method = "POST";
    request.body = json_text(collector->arena, review);
    const char *refusal = doctor_review_refusal(webhook, review);
    if (refusal)
        request.invalid = refusal;
    *out = (DoctorReview){endpoint, review, {.port = endpoint->port}};
    send_request(collector, &request, on_answer, pending);
}

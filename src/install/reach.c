#include "install/reach.h"

#include "install/installation.h"

KubeRequest reach_pod_request(Arena *arena, Value pod, int64_t port, const char *path) {
    Str name =
        str_format(arena, "https:%.*s:%d", STR_ARG(value_text(pod, "metadata.name")), (int)port);
    KubeTarget target = kube_target("v1", "pods", value_text(pod, "metadata.namespace"), name);
    target.subresource = STR("proxy");
    KubeRequest request = kube_get(arena, target);
    request.path = str_concat(arena, request.path, str_from(path));
    request.timeout_ms = REACH_TIMEOUT_MS;
    request.once = request.raw = true;
    return request;
}

typedef struct {
    const char *fragment, *id, *summary, *fix;
} Symptom;

// The first that matches counts.
// clang-format off
static const Symptom symptoms[] = {
    {"connection refused", "port-not-listening", "nothing listens on the port that the API server calls",
     "check that the process is alive and binds that port on the pod's address, and that no firewall rejects it"},
    {"ddress is not allowed", "pod-network-unreachable", "the control plane may not call pod addresses",
     "run the pods on the host's network, on a port other than 10250"},
    {"network is unreachable", "pod-network-unreachable", "the control plane has no route to the pods",
     "run the pods on the host's network, on a port other than 10250"},
    {"no route to host", "pod-network-unreachable", "the control plane has no route to the pods",
     "mend the cluster's network, or run the pods on the host's, on a port other than 10250"},
    {"No agent available", "tunnel-down", "the control plane's tunnel to the nodes is down",
     "restore the konnectivity agents in kube-system"},
    {"no endpoints available", "no-ready-endpoints", "the Service has no ready endpoint",
     "check that its selector matches the pods, and that kube-controller-manager runs"},
    {"signed by unknown authority", "ca-mismatch", "the caBundle does not verify the certificate",
     "put the issuing CA in the Secret's ca.crt; if the port is 10250 the kubelet may have answered, so choose another"},
    {"has expired or is not yet valid", "cert-expired", "the certificate or its CA is outside its dates",
     "renew it, or correct the clocks"},
    {"x509: certificate is", "cert-name-mismatch", "the certificate is not for the Service's name",
     "reissue it for SERVICE.NAMESPACE.svc; if it names a node, the kubelet answered, so choose a port other than 10250"},
    {"client certificate", "client-certificate", "the webhook wants a client certificate that the API server does not present",
     "give the API server one with --admission-control-config-file, or stop asking for it"},
    {"deadline exceeded", "webhook-timeout", "the call gets no answer in time",
     "open the pods' port to the control plane, in the firewall and in any NetworkPolicy; check kube-proxy on the control plane"},
};
// clang-format on

static const Symptom *find_symptom(Str message) {
    for (size_t i = 0; i < COUNT_OF(symptoms); i++)
        if (str_contains(message, str_from(symptoms[i].fragment)))
            return &symptoms[i];
    return NULL;
}

Trouble reach_trouble_of_call(Str message) {
    static const Symptom unknown = {
        NULL, "call-failed", "the API server's call to the webhook fails",
        "look for a service mesh or a proxy between the control plane and the pods"};
    const Symptom *symptom = find_symptom(message);
    symptom = symptom ? symptom : &unknown;
    return (Trouble){symptom->id, str_from(symptom->summary), message, str_from(symptom->fix),
                     true};
}

static Trouble blocked(Arena *arena, Value pod, int64_t port) {
    return (Trouble){
        "port-blocked",
        str_format(arena, "the API server cannot connect to port %d of the pods", (int)port),
        str_format(arena,
                   "the pod %.*s is ready, but %.*s does not answer the control plane in %d s",
                   STR_ARG(value_text(pod, "metadata.name")),
                   STR_ARG(value_text(pod, "status.podIP")), REACH_TIMEOUT_MS / 1000),
        str_format(arena,
                   "open TCP port %d from the control plane to the nodes (a firewall rule or a "
                   "security group), or move to a port that is open%s",
                   (int)port, port == KUBELET_PORT ? "" : ": private GKE admits 10250 and 443"),
        true};
}

bool reach_trouble_of_reply(Arena *arena, Value pod, int64_t port, const KubeReply *reply,
                            Trouble *out) {
    if (reply->timed_out || str_contains(reply->message, STR("i/o timeout")))
        *out = blocked(arena, pod, port);
    else if (str_contains(reply->message, STR("error trying to reach service")) ||
             str_contains(reply->message, STR("ddress is not allowed")))
        *out = reach_trouble_of_call(reply->message);
    else
        return false;
    return true;
}

static void note_unready(const KubeReply *reply, TroubleVec *troubles) {
    // What is JSON is the API server's word, and not the pod's.
    if (reply->ok || reply->status == 0 || value_exists(reply->json))
        return;
    for (size_t i = 0; i < troubles->len; i++)
        if (strcmp(troubles->items[i].id, "not-ready") == 0)
            troubles->items[i].evidence = reply->body;
}

void reach_pods(KubeSession *session, Arena *arena, Value pods, int64_t port, const char *path,
                TroubleVec *out) {
    size_t count = 0, most = value_item_count(pods);
    Value *asked = ARENA_NEW(arena, Value, most);
    KubeRequest *requests = ARENA_NEW(arena, KubeRequest, most);
    KubeReply *replies = ARENA_NEW(arena, KubeReply, most);
    if (!asked || !requests || !replies)
        return;
    for (size_t i = 0; i < most; i++) {
        if (!str_is(value_text(pods.items[i], "status.phase"), "Running"))
            continue;
        asked[count] = pods.items[i];
        requests[count++] = reach_pod_request(arena, pods.items[i], port, path);
    }
    kube_session_send_all(session, arena, requests, count, replies, NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        Trouble trouble;
        if (!pod_is_ready(asked[i]))
            note_unready(&replies[i], out);
        else if (reach_trouble_of_reply(arena, asked[i], port, &replies[i], &trouble))
            trouble_add(arena, out, trouble);
    }
}

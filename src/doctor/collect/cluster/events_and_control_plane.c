// doctor/collect/cluster/events_and_control_plane.c: fetches Events about admission, the API
// server's and konnectivity's pods, and the cert-manager Certificates from which caBundles are
// injected.
#include "data/build.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/refusal.h"

#define MAX_EVENTS 5000
#define MAX_SYSTEM_PODS 20

static Value if_about_admission(Arena *scratch, Value event) {
    static const char *const marks[] = {
        "webhook",
        "AdmissionPolicy",
        "policy binding",
        "paramKind",
        "resulted in error",
        "operation does not apply",
        "unknown field",
        "Duplicate value",
        "must be unique",
        "restartPolicy=Always",
        "pod updates may not change",
        "did not complete within requested timeout",
    };
    Str message = value_text(event, "message");
    if (text_has_any(message, marks, COUNT_OF(marks)) ||
        (str_is(value_text(event, "reason"), "FailedCreate") &&
         refusal_read(message).kind > REFUSAL_OTHER))
        return value_with_path(scratch, event, "metadata.managedFields", NO_VALUE);
    return NO_VALUE;
}

static void list_events(DoctorCollector *collector, Str namespace_name, KubeCallback *done) {
    KubeListOptions events = {kube_target("v1", "events", namespace_name, STR("")),
                              .field_selector = STR("type=Warning"), .limit = MAX_EVENTS,
                              .transform = if_about_admission};
    kube_fetch_list(collector->group, collector->arena, &events, &collector->evidence->events, done,
                    collector);
}

// A user who may not list Events cluster-wide may still list those of the namespace given with -n.
static void on_all_events(void *data) {
    DoctorCollector *collector = data;
    const DoctorEvidence *evidence = collector->evidence;
    if (!kube_fetch_answered(evidence->events.fetch) && evidence->options.namespace_name.len)
        list_events(collector, evidence->options.namespace_name, NULL);
}

static void list_system_pods(DoctorCollector *collector, Str selector, KubeFetched *out) {
    KubeListOptions pods = {kube_target("v1", "pods", STR("kube-system"), STR("")), selector,
                            .limit = MAX_SYSTEM_PODS};
    kube_fetch_list(collector->group, collector->arena, &pods, out, NULL, NULL);
}

static void fetch_ca_source(DoctorCollector *collector, DoctorWebhook *webhook) {
    Str from = value_str(object_annotation(webhook->parent, "cert-manager.io/inject-ca-from"));
    Str namespace_name, name;
    if (!str_cut(from, '/', &namespace_name, &name))
        return;
    const KindInfo *served;
    webhook->ca_source.fetch = evidence_find_resource(collector->arena, collector->evidence,
                                                      "cert-manager.io", "certificates", &served);
    if (served)
        kube_fetch(collector->group, collector->arena,
                   kube_target_of_kind(served, namespace_name, name), &webhook->ca_source, NULL,
                   NULL);
}

void collect_events_and_control_plane(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    list_events(collector, STR(""), on_all_events);
    if (evidence->webhooks.len == 0)
        return;
    list_system_pods(collector, STR("component=kube-apiserver"), &evidence->api_server_pods);
    list_system_pods(collector, STR("k8s-app=konnectivity-agent"), &evidence->tunnel_pods);
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        DoctorWebhook *webhook = &evidence->webhooks.items[i];
        if (webhook->examined && !str_contains(webhook->ca_bundle, STR("BEGIN CERTIFICATE")))
            fetch_ca_source(collector, webhook);
    }
}

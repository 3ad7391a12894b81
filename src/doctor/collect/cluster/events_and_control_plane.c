// doctor/collect/cluster/events_and_control_plane.c: Events, the control plane's own pods, and
// where caBundles come from.
#include "data/build.h"
#include "doctor/collect/steps.h"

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
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (str_contains(value_text(event, "message"), str_from(marks[i])))
            return value_with_path(scratch, event, "metadata.managedFields", NO_VALUE);
    return NO_VALUE;
}

static void list_events(DoctorCollector *gather, Str namespace_name, DoctorDone *then) {
    DoctorListing events = {kube_target("v1", "events", namespace_name, STR("")),
                            .field_selector = STR("type=Warning"), .most = MAX_EVENTS,
                            .keep = if_about_admission};
    collector_list(gather, &events, &gather->evidence->events, then, NULL);
}

// One who may not read all Events may still read those of the namespace in question.
static void on_all_events(DoctorCollector *gather, void *data) {
    (void)data;
    const DoctorEvidence *evidence = gather->evidence;
    if (!kube_fetch_answered(evidence->events.fetch) && evidence->options.namespace_name.len)
        list_events(gather, evidence->options.namespace_name, NULL);
}

static void list_system_pods(DoctorCollector *gather, Str selector, KubeFetched *out) {
    DoctorListing pods = {kube_target("v1", "pods", STR("kube-system"), STR("")), selector,
                          .most = MAX_SYSTEM_PODS};
    collector_list(gather, &pods, out, NULL, NULL);
}

static void fetch_ca_source(DoctorCollector *gather, DoctorWebhook *hook) {
    Str from = value_str(value_field(value_path(hook->holder, "metadata.annotations"),
                                     "cert-manager.io/inject-ca-from"));
    Str namespace_name, name;
    if (str_cut(from, '/', &namespace_name, &name))
        collector_get(gather,
                      kube_target("cert-manager.io/v1", "certificates", namespace_name, name),
                      &hook->ca_source, NULL, NULL);
}

void collect_events_and_control_plane(DoctorCollector *gather) {
    DoctorEvidence *evidence = gather->evidence;
    list_events(gather, STR(""), on_all_events);
    if (evidence->hooks.len == 0)
        return;
    list_system_pods(gather, STR("component=kube-apiserver"), &evidence->api_server_pods);
    list_system_pods(gather, STR("k8s-app=konnectivity-agent"), &evidence->tunnel_pods);
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        DoctorWebhook *hook = &evidence->hooks.items[i];
        if (hook->examined && !str_contains(hook->ca_bundle, STR("BEGIN CERTIFICATE")))
            fetch_ca_source(gather, hook);
    }
}

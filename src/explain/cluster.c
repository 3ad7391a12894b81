#include "explain/cluster.h"

#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"

// Every request that is sent between `begin` and `finish` runs concurrently.
static bool begin(ExplainCluster *cluster, KubeSession *session) {
    cluster->collector.session = session;
    return collector_begin(&cluster->collector, "", &(Diag){0});
}

static void finish(ExplainCluster *cluster) {
    // Only a full arena makes this fail, and `explain` reports that.
    bool had_memory = collector_finish(&cluster->collector, &(Diag){0});
    (void)had_memory;
}

Value explain_current_user(ExplainCluster *cluster) {
    if (!value_exists(cluster->evidence.user) && begin(cluster, cluster->access.session)) {
        collect_user(&cluster->collector);
        finish(cluster);
    }
    return cluster->evidence.user;
}

KubeFetched explain_fetch_stored(ExplainCluster *cluster, const AdmissionRequest *request) {
    KubeFetched stored = {0};
    if (begin(cluster, cluster->access.session)) {
        kube_fetch(cluster->collector.group, cluster->collector.arena,
                   doctor_request_target(request), &stored, NULL, NULL);
        finish(cluster);
    }
    return stored;
}

void explain_find_backends(ExplainCluster *cluster) {
    if (cluster->has_backends || !begin(cluster, cluster->access.session))
        return;
    collect_backends(&cluster->collector);
    finish(cluster);
    cluster->has_backends = true;
}

void explain_call_webhooks(ExplainCluster *cluster, ExplainWebhookCall *calls, size_t count) {
    if (!begin(cluster, cluster->access.session))
        return;
    for (ExplainWebhookCall *call = calls; call < calls + count; call++)
        if (call->endpoint)
            doctor_send_review(&cluster->collector, call->webhook, call->endpoint, call->sent,
                               &call->review, NULL, NULL);
    finish(cluster);
}

void explain_dry_run(ExplainCluster *cluster, KubeSession *controller,
                     const AdmissionRequest *request, DoctorDryRun *out) {
    if (!begin(cluster, controller ? controller : cluster->access.writer))
        return;
    doctor_send_dry_run(&cluster->collector, request, out, NULL, NULL);
    finish(cluster);
    // These codes mean that the request never reached admission, unless a webhook chose the code.
    bool was_rejected_early = out->status == 401 || out->status == 429 || out->status > 500;
    if (was_rejected_early && !symptom_denying_webhook(out->message).len)
        out->fetch = kube_fetch_failed(out->message);
    if (out->fetch.state != KUBE_FETCH_OK && str_contains(out->message, STR("cannot impersonate")))
        out->fetch.reason =
            str_format(cluster->collector.arena, "needs impersonate, for %s: %.*s",
                       controller ? "the workload's controller" : "--as", STR_ARG(out->message));
}

// ---- Reading the chain ----

// A policy could copy a Secret into the object, which explain prints and sends to webhooks.
static const char *refuse_secrets(const FactKey *key) {
    bool reads_objects = key->type == FACT_OBJECT || key->type == FACT_LIST;
    return reads_objects && gvk_is_secret(key->gvk) ? "it takes a Secret, which is not read" : NULL;
}

bool explain_chain_from_cluster(Arena *arena, ExplainAccess access, ExplainChain *out, Diag *diag) {
    ExplainCluster *cluster = ARENA_NEW(arena, ExplainCluster, 1);
    if (!cluster)
        return diag_no_memory(diag);
    DoctorEvidence *evidence = &cluster->evidence;
    cluster->access = access;
    cluster->collector = (DoctorCollector){arena, evidence, access.session};
    evidence->options.read_only = access.read_only;
    evidence->discovered.state = KUBE_FETCH_OK;
    FactClientOptions facts = {.session = access.session,
                               .discovery = &evidence->discovery,
                               .refuse = refuse_secrets,
                               .advice = KUBE_ADVICE_BRIEF,
                               .images = access.images};
    if (!kube_session_discover(access.session, arena, &evidence->discovery, diag) ||
        !fact_client_open(arena, &facts, &cluster->facts, diag) ||
        !collector_begin(&cluster->collector, "", diag))
        return false;

    collect_version(&cluster->collector);
    collect_configurations(&cluster->collector);
    collect_policy_lists(&cluster->collector);
    *out = (ExplainChain){
        .arena = arena, .view = fact_client_view(cluster->facts), .cluster = cluster};
    return collector_finish(&cluster->collector, diag) && explain_chain_fill(out, evidence, diag);
}

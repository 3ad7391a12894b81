#include "explain/cluster.h"

#include "data/build.h"
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "explain/chain.h"

// Every request that is sent between `begin` and `finish` runs concurrently.
static bool begin(ExplainCluster *cluster, KubeSession *session) {
    cluster->collector.session = session;
    return collector_begin(&cluster->collector, "", &(Diag){0});
}

static void finish(ExplainCluster *cluster) {
    bool had_memory = collector_finish(&cluster->collector, &(Diag){0});
    (void)had_memory;
}

Value explain_current_user(ExplainCluster *cluster) {
    static const char api_version[] = "authentication.k8s.io/v1";
    Arena *arena = cluster->collector.arena;
    if (!value_exists(cluster->user) && begin(cluster, cluster->access.session)) {
        KubeRequest request =
            kube_create(arena, kube_target(api_version, "selfsubjectreviews", STR(""), STR("")),
                        MAP_OF(arena, FIELD("apiVersion", value_cstr(api_version)),
                               FIELD("kind", value_cstr("SelfSubjectReview"))));
        KubeReply reply = {0};
        kube_group_send(cluster->collector.group, arena, &request, kube_store_reply, &reply);
        finish(cluster);
        cluster->user = value_path(reply.json, "status.userInfo");
    }
    return cluster->user;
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

void explain_dry_run(ExplainCluster *cluster, const AdmissionRequest *request, DoctorDryRun *out) {
    if (!begin(cluster, cluster->access.writer))
        return;
    doctor_send_dry_run(&cluster->collector, request, out, NULL, NULL);
    finish(cluster);
    // These codes mean that the request never reached admission, unless a webhook chose the code.
    bool was_rejected_early = out->status == 401 || out->status == 429 || out->status > 500;
    if (was_rejected_early && !symptom_denying_webhook(out->message).len)
        out->fetch = kube_fetch_failed(out->message);
    if (out->fetch.state != KUBE_FETCH_OK && str_contains(out->message, STR("cannot impersonate")))
        out->fetch.reason = str_concat(cluster->collector.arena,
                                       STR("needs impersonate, for --as: "), out->message);
}

// ---- Reading the chain ----

static void start_list(ExplainCluster *cluster, const char *resource, KubeFetched *out) {
    size_t count;
    const KubeResource *served = kube_discovery_versions(
        &cluster->evidence.discovery, STR(EXPLAIN_ADMISSION_GROUP), str_from(resource), &count);
    *out = (KubeFetched){.fetch.state = KUBE_FETCH_NOT_FOUND};
    if (served)
        kube_fetch_list(cluster->collector.group, cluster->collector.arena,
                        &(KubeListOptions){kube_target_of_kind(&served->info, STR(""), STR(""))},
                        out, NULL, NULL);
}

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
                               .advice = KUBE_ADVICE_BRIEF};
    if (!kube_session_discover(access.session, arena, &evidence->discovery, diag) ||
        !fact_client_open(arena, &facts, &cluster->facts, diag) ||
        !collector_begin(&cluster->collector, "", diag))
        return false;

    ExplainLists lists[ADMISSION_PHASE_COUNT];
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        start_list(cluster, admission_phases[phase].configuration_resource,
                   &lists[phase].configurations);
        start_list(cluster, explain_policy_type(phase, false)->resource, &lists[phase].policies);
        start_list(cluster, explain_policy_type(phase, true)->resource, &lists[phase].bindings);
    }
    *out = (ExplainChain){
        .arena = arena, .view = fact_client_view(cluster->facts), .cluster = cluster};
    if (!collector_finish(&cluster->collector, diag) || !explain_chain_fill(out, lists, diag))
        return false;
    evidence->webhooks = out->webhooks;
    return true;
}

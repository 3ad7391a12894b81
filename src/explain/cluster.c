#include "explain/cluster.h"

#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/webhook.h"
#include "explain/walk.h"

#define ADMISSION_GROUP "admissionregistration.k8s.io"

// What a step could not do is in its results, and a full arena is noticed at the end.
static void run_step(ExplainCluster *live, DoctorStage stage, void (*start)(DoctorCollector *),
                     void *work) {
    Diag unused = {0};
    live->work = work;
    bool ran = collector_run(&live->gather, &(DoctorStep){stage, start}, 1, &unused);
    (void)ran;
    live->work = NULL;
}

static void *work_of(DoctorCollector *gather) {
    return ((ExplainCluster *)gather)->work;
}

typedef struct {
    KubeTarget target;
    Value body;
    KubeFetched result;
} Errand;

static void start_fetch(DoctorCollector *gather) {
    Errand *errand = work_of(gather);
    if (errand->target.name.len)
        collector_get(gather, errand->target, &errand->result, NULL, NULL);
    else
        collector_list(gather, &(DoctorListing){errand->target}, &errand->result, NULL, NULL);
}

KubeFetched explain_fetch(ExplainCluster *live, KubeTarget target) {
    Arena *arena = live->gather.arena;
    Value path = value_string(kube_path(arena, target)), place = map_find(&live->fetched, path);
    if (value_exists(place))
        return live->answers.items[place.integer];
    Errand errand = {target};
    run_step(live, COLLECT_CONFIGURATION, start_fetch, &errand);
    if (VEC_PUSH(arena, &live->answers, errand.result))
        map_put(&live->fetched, path, value_int((int64_t)live->answers.len - 1));
    return errand.result;
}

static void on_told(DoctorCollector *gather, void *data, const KubeReply *reply) {
    Errand *errand = data;
    errand->result = (KubeFetched){collector_status(gather, reply, "create", errand->target),
                                   reply->ok ? value_field(reply->json, "status") : NO_VALUE};
}

static void start_asking(DoctorCollector *gather) {
    Errand *errand = work_of(gather);
    KubeRequest request = kube_create(gather->arena, errand->target, errand->body);
    collector_send(gather, &request, on_told, errand);
}

KubeFetched explain_create_review(ExplainCluster *live, const char *api_version, const char *kind,
                                  const char *resource, Value spec) {
    Errand errand = {kube_target(api_version, resource, STR(""), STR("")),
                     MAP_OF(live->gather.arena, FIELD("apiVersion", value_cstr(api_version)),
                            FIELD("kind", value_cstr(kind)), FIELD("spec", spec))};
    run_step(live, COLLECT_CONFIGURATION, start_asking, &errand);
    return errand.result;
}

void explain_find_backends(ExplainCluster *live) {
    if (!live->has_backends)
        run_step(live, COLLECT_BACKENDS, collect_backends, NULL);
    live->has_backends = true;
}

typedef struct {
    ExplainWebhookCall *items;
    size_t len;
} Calls;

static void start_reviews(DoctorCollector *gather) {
    const Calls *calls = work_of(gather);
    for (ExplainWebhookCall *call = calls->items; call < calls->items + calls->len; call++)
        if (call->endpoint)
            doctor_send_review(gather, call->hook, call->endpoint, call->sent, &call->review, NULL,
                               NULL);
}

void explain_call_webhooks(ExplainCluster *live, ExplainWebhookCall *calls, size_t count) {
    run_step(live, COLLECT_PROBES, start_reviews, &(Calls){calls, count});
}

typedef struct {
    const AdmissionRequest *request;
    DoctorDryRun *out;
} Trial;

static void start_dry_run(DoctorCollector *gather) {
    const Trial *trial = work_of(gather);
    doctor_send_dry_run(gather, trial->request, trial->out, NULL, NULL);
}

void explain_dry_run(ExplainCluster *live, const AdmissionRequest *request, DoctorDryRun *out) {
    live->gather.session = live->access.writer;
    run_step(live, COLLECT_PROBES, start_dry_run, &(Trial){request, out});
    live->gather.session = live->access.session;
    // The API server did not judge the object, unless it is a webhook that chose such a code.
    bool is_turned_away = out->status == 401 || out->status == 429 || out->status > 500;
    if (is_turned_away && !symptom_denying_webhook(out->message).len)
        out->fetch = kube_fetch_failed(out->message);
    if (out->fetch.state != KUBE_FETCH_OK && str_contains(out->message, STR("cannot impersonate")))
        out->fetch.reason =
            str_concat(live->gather.arena, STR("needs impersonate, for --as: "), out->message);
}

// ---- Opening ----

static void start_lists(DoctorCollector *gather) {
    DoctorEvidence *evidence = gather->evidence;
    const struct {
        const char *resource;
        KubeFetched *out;
    } lists[] = {
        {"mutatingwebhookconfigurations", &evidence->mutating},
        {"validatingwebhookconfigurations", &evidence->validating},
        {"mutatingadmissionpolicies", &evidence->mutating_policies},
        {"mutatingadmissionpolicybindings", &evidence->mutating_bindings},
        {"validatingadmissionpolicies", &evidence->validating_policies},
        {"validatingadmissionpolicybindings", &evidence->validating_bindings},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t count;
        const KubeResource *served = kube_discovery_versions(
            &evidence->discovery, STR(ADMISSION_GROUP), str_from(lists[i].resource), &count);
        lists[i].out->fetch.state = KUBE_FETCH_NOT_FOUND;
        if (count > 0)
            collector_list(gather,
                           &(DoctorListing){kube_target_of_kind(&served->info, STR(""), STR(""))},
                           lists[i].out, NULL, NULL);
    }
}

static bool is_known(ExplainChain *chain, const char *what, const KubeFetched *list) {
    if (list->fetch.state == KUBE_FETCH_OK)
        chain->nothing_listed = false;
    if (kube_fetch_answered(list->fetch))
        return true;
    (void)VEC_PUSH(chain->arena, &chain->unchecked,
                   str_format(chain->arena, "%s: %.*s", what, STR_ARG(list->fetch.reason)));
    return false;
}

static void add_hooks(ExplainChain *chain, const char *what, const KubeFetched *list) {
    DoctorWebhookVec *hooks = &chain->live->evidence.hooks;
    size_t count = is_known(chain, what, list) ? value_item_count(list->value) : 0;
    for (size_t i = 0; i < count && doctor_read_webhooks(chain->arena, list->value.items[i], hooks);
         i++)
        continue;
    for (size_t i = 0; i < hooks->len; i++)
        hooks->items[i].examined = true;
    chain->hooks = hooks->items;
    chain->hook_count = hooks->len;
}

static void add_policies(ExplainChain *chain, bool mutating, const KubeFetched *policies,
                         const KubeFetched *bindings) {
    const char *what = mutating ? "mutating policies" : "validating policies";
    bool has_policies = is_known(chain, what, policies);
    if (is_known(chain, what, bindings) && has_policies)
        explain_chain_add_policies(chain, mutating, policies->value, bindings->value);
}

bool explain_chain_from_cluster(Arena *arena, ExplainAccess access, ExplainChain *out, Diag *diag) {
    ExplainCluster *live = ARENA_NEW(arena, ExplainCluster, 1);
    if (!live)
        return diag_no_memory(diag);
    DoctorEvidence *evidence = &live->evidence;
    *live = (ExplainCluster){
        {arena, evidence, access.session}, .access = access, .fetched.arena = arena};
    evidence->options.read_only = access.read_only;
    if (!kube_session_discover(access.session, arena, &evidence->discovery, diag) ||
        !live_open_facts(arena, access.session, &evidence->discovery, &live->facts, diag))
        return false;
    evidence->discovered.state = KUBE_FETCH_OK;
    run_step(live, COLLECT_CONFIGURATION, start_lists, NULL);

    *out =
        (ExplainChain){arena, fact_client_view(live->facts), .nothing_listed = true, .live = live};
    add_policies(out, true, &evidence->mutating_policies, &evidence->mutating_bindings);
    add_hooks(out, "mutating webhooks", &evidence->mutating);
    add_policies(out, false, &evidence->validating_policies, &evidence->validating_bindings);
    add_hooks(out, "validating webhooks", &evidence->validating);
    return !arena->exhausted || diag_no_memory(diag);
}

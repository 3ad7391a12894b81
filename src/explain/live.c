#include "explain/live.h"

#include "doctor/hook.h"
#include "doctor/probe.h"
#include "doctor/steps.h"
#include "explain/walk.h"

#define ADMISSION_GROUP "admissionregistration.k8s.io"

// What a step could not do is in its results, and a full arena is noticed at the end.
static void run_step(Live *live, Stage stage, void (*start)(Gather *), void *work) {
    Diag unused = {0};
    live->work = work;
    bool ran = gather_run(&live->gather, &(GatherStep){stage, start}, 1, &unused);
    (void)ran;
    live->work = NULL;
}

static void *work_of(Gather *gather) {
    return ((Live *)gather)->work;
}

typedef struct {
    KubeTarget target;
    Value body;
    Fetched result;
} Errand;

static void start_fetch(Gather *gather) {
    Errand *errand = work_of(gather);
    if (errand->target.name.len)
        gather_get(gather, errand->target, &errand->result, NULL, NULL);
    else
        gather_list(gather, &(Listing){errand->target}, &errand->result, NULL, NULL);
}

Fetched live_fetch(Live *live, KubeTarget target) {
    Arena *arena = live->gather.arena;
    Value path = value_string(kube_path(arena, target)), place = map_find(&live->fetched, path);
    if (value_exists(place))
        return live->answers.items[place.integer];
    Errand errand = {target};
    run_step(live, STAGE_CONFIGURATION, start_fetch, &errand);
    if (VEC_PUSH(arena, &live->answers, errand.result))
        map_put(&live->fetched, path, value_int((int64_t)live->answers.len - 1));
    return errand.result;
}

static void on_told(Gather *gather, void *data, const KubeReply *reply) {
    Errand *errand = data;
    errand->result = (Fetched){gather_had(gather, reply, "create", errand->target),
                               reply->ok ? value_field(reply->json, "status") : NO_VALUE};
}

static void start_asking(Gather *gather) {
    Errand *errand = work_of(gather);
    KubeRequest request = kube_create(gather->arena, errand->target, errand->body);
    gather_send(gather, &request, on_told, errand);
}

Fetched live_ask(Live *live, const char *api_version, const char *kind, const char *resource,
                 Value spec) {
    Errand errand = {kube_target(api_version, resource, STR(""), STR("")),
                     MAP_OF(live->gather.arena, FIELD("apiVersion", value_cstr(api_version)),
                            FIELD("kind", value_cstr(kind)), FIELD("spec", spec))};
    run_step(live, STAGE_CONFIGURATION, start_asking, &errand);
    return errand.result;
}

void live_find_backends(Live *live) {
    if (!live->has_backends)
        run_step(live, STAGE_WIRING, step_backends, NULL);
    live->has_backends = true;
}

typedef struct {
    LiveCall *items;
    size_t len;
} Calls;

static void start_reviews(Gather *gather) {
    const Calls *calls = work_of(gather);
    for (LiveCall *call = calls->items; call < calls->items + calls->len; call++)
        if (call->endpoint)
            probe_review(gather, call->hook, call->endpoint, call->sent, &call->review, NULL, NULL);
}

void live_review(Live *live, LiveCall *calls, size_t count) {
    run_step(live, STAGE_PROBES, start_reviews, &(Calls){calls, count});
}

typedef struct {
    const Request *request;
    DryRun *out;
} Trial;

static void start_dry_run(Gather *gather) {
    const Trial *trial = work_of(gather);
    probe_dry_run(gather, trial->request, trial->out, NULL, NULL);
}

void live_dry_run(Live *live, const Request *request, DryRun *out) {
    live->gather.session = live->access.writer;
    run_step(live, STAGE_PROBES, start_dry_run, &(Trial){request, out});
    live->gather.session = live->access.session;
    // The API server did not judge the object, unless it is a webhook that chose such a code.
    bool is_turned_away = out->status == 401 || out->status == 429 || out->status > 500;
    if (is_turned_away && !symptom_denying_webhook(out->message).len)
        out->had = had_not(out->message);
    if (out->had.state != HAD_YES && str_contains(out->message, STR("cannot impersonate")))
        out->had.reason =
            str_concat(live->gather.arena, STR("needs impersonate, for --as: "), out->message);
}

// ---- Opening ----

static void start_lists(Gather *gather) {
    Evidence *evidence = gather->evidence;
    const struct {
        const char *resource;
        Fetched *out;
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
        lists[i].out->had.state = HAD_ABSENT;
        if (count > 0)
            gather_list(gather, &(Listing){kube_target_of_kind(&served->info, STR(""), STR(""))},
                        lists[i].out, NULL, NULL);
    }
}

static bool is_known(Admission *admission, const char *what, const Fetched *list) {
    if (list->had.state == HAD_YES)
        admission->is_blind = false;
    if (had_answer(list->had))
        return true;
    (void)VEC_PUSH(admission->arena, &admission->unchecked,
                   str_format(admission->arena, "%s: %.*s", what, STR_ARG(list->had.reason)));
    return false;
}

static void add_hooks(Admission *admission, const char *what, const Fetched *list) {
    HookVec *hooks = &admission->live->evidence.hooks;
    size_t count = is_known(admission, what, list) ? value_item_count(list->value) : 0;
    for (size_t i = 0; i < count && hooks_read(admission->arena, list->value.items[i], hooks); i++)
        continue;
    for (size_t i = 0; i < hooks->len; i++)
        hooks->items[i].examined = true;
    admission->hooks = hooks->items;
    admission->hook_count = hooks->len;
}

static void add_policies(Admission *admission, bool mutating, const Fetched *policies,
                         const Fetched *bindings) {
    const char *what = mutating ? "mutating policies" : "validating policies";
    bool has_policies = is_known(admission, what, policies);
    if (is_known(admission, what, bindings) && has_policies)
        admission_add_policies(admission, mutating, policies->value, bindings->value);
}

bool admission_from_cluster(Arena *arena, ClusterAccess access, Admission *out, Diag *diag) {
    Live *live = ARENA_NEW(arena, Live, 1);
    if (!live)
        return diag_no_memory(diag);
    Evidence *evidence = &live->evidence;
    *live = (Live){{arena, evidence, access.session}, .access = access, .fetched.arena = arena};
    evidence->options.read_only = access.read_only;
    if (!kube_session_discover(access.session, arena, &evidence->discovery, diag))
        return false;
    evidence->discovered.state = HAD_YES;
    run_step(live, STAGE_CONFIGURATION, start_lists, NULL);

    *out = (Admission){arena, live_view(live), .is_blind = true, .live = live};
    add_policies(out, true, &evidence->mutating_policies, &evidence->mutating_bindings);
    add_hooks(out, "mutating webhooks", &evidence->mutating);
    add_policies(out, false, &evidence->validating_policies, &evidence->validating_bindings);
    add_hooks(out, "validating webhooks", &evidence->validating);
    return !arena->exhausted || diag_no_memory(diag);
}

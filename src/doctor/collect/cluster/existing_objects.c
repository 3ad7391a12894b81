// Fetches stored objects for doctor/evidence/existing_objects.h, and tries a change of label on
// real Pods.
#include "doctor/evidence/existing_objects.h"

#include "data/build.h"
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/admitter.h"
#include "doctor/evidence/webhook.h"
#include "doctor/samples/variants.h"

#define MAX_RESIDENTS 500

// What controllers put in every namespace is nobody's work, and no selector is meant for it.
static Value if_somebodys(Arena *arena, Value object) {
    Str kind = value_text(object, "kind"), name = value_text(object, "metadata.name");
    if ((str_is(kind, "ServiceAccount") && str_is(name, "default")) ||
        (str_is(kind, "ConfigMap") &&
         (str_has_suffix(name, STR("-ca.crt")) || str_is(name, "istio-ca-root-cert"))))
        return NO_VALUE;
    return value_with_path(arena, object, "metadata.managedFields", NO_VALUE);
}

static void list_existing(DoctorCollector *gather, Gvk gvk) {
    DoctorEvidence *evidence = gather->evidence;
    const KubeResource *served = kube_discovery_kind(&evidence->discovery, gvk);
    if (!served || existing_objects_find(evidence, gvk))
        return;
    DoctorExistingKind *kind = ARENA_NEW(gather->arena, DoctorExistingKind, 1);
    if (!kind || !VEC_PUSH(gather->arena, &evidence->residents->kinds, kind))
        return;
    kind->kind = served->info;
    DoctorListing listing = {
        kube_target_of_kind(&kind->kind, evidence->options.namespace_name, STR("")),
        .page_size = 100, .most = MAX_RESIDENTS, .keep = if_somebodys};
    if (gvk.group.len == 0 && str_is(gvk.kind, "Secret"))
        kind->objects.fetch = kube_fetch_failed(STR("it is about Secrets, which are not listed"));
    else
        collector_list(gather, &listing, &kind->objects, NULL, NULL);
}

static bool mutates_pod_updates(const DoctorWebhook *hook) {
    return hook && hook->examined && hook->kind == WEBHOOK_MUTATING &&
           rules_cover(hook->criteria.rules, &POD_KIND, STR(""), 1u << OPERATION_UPDATE);
}

static void fetch_for_question(DoctorCollector *gather, const DoctorAdmitter *checkpoint) {
    static const char *const workloads[] = {"Deployment", "StatefulSet", "DaemonSet"};
    const MatchCriteria *criteria = checkpoint->criteria;
    if (selector_term_count(criteria->object_selector) &&
        rules_cover(criteria->rules, &POD_KIND, STR(""), 1u << OPERATION_CREATE))
        for (size_t i = 0; i < COUNT_OF(workloads); i++)
            list_existing(gather, gvk_make(STR("apps/v1"), str_from(workloads[i])));
    SampleTarget target;
    if (gather->evidence->options.name.len &&
        existing_objects_target(gather->arena, gather->evidence, criteria, &target))
        list_existing(gather, target.kind.gvk);
}

void collect_existing_objects(DoctorCollector *gather) {
    DoctorEvidence *evidence = gather->evidence;
    evidence->residents = ARENA_NEW(gather->arena, DoctorExistingObjects, 1);
    DoctorAdmitterVec checkpoints = doctor_admitters(gather->arena, evidence);
    for (size_t i = 0; evidence->residents && i < checkpoints.len; i++) {
        const DoctorAdmitter *checkpoint = &checkpoints.items[i];
        if (mutates_pod_updates(checkpoint->hook) && !evidence->options.read_only)
            list_existing(gather, POD_KIND.gvk);
        if (checkpoint->examined && evidence->options.namespace_name.len)
            fetch_for_question(gather, checkpoint);
    }
}

// ---- Pod updates ----

// Lower is better. A Pod that waits for a finalizer is a victim already, and an old one may be from
// before the webhook.
static int64_t rank_of(Value pod) {
    if (value_is_set(value_path(pod, "metadata.deletionTimestamp")))
        return 0;
    return evidence_time(value_path(pod, "metadata.creationTimestamp"));
}

static void offer(DoctorPodUpdates *updates, DoctorVariant trial) {
    for (size_t i = 0; i < COUNT_OF(updates->of) && trial.applies; i++) {
        DoctorVariant held = updates->of[i];
        if (!held.applies || rank_of(trial.request.old_object) < rank_of(held.request.old_object)) {
            updates->of[i] = trial;
            trial = held;
        }
    }
}

static void choose_pods(DoctorCollector *gather, DoctorWebhook *hook, Value pods) {
    Arena *arena = gather->arena;
    ClusterView view = evidence_view(gather->evidence);
    SampleTarget target = {POD_KIND, OPERATION_UPDATE};
    for (size_t i = 0; i < value_item_count(pods); i++) {
        const DoctorVariant *last = &hook->pod_updates->of[COUNT_OF(hook->pod_updates->of) - 1];
        if (last->applies && rank_of(pods.items[i]) >= rank_of(last->request.old_object))
            continue;
        AdmissionRequest request = sample_request(arena, gather->evidence, &target, pods.items[i]);
        request.object = value_with_path(arena, request.object, "metadata.labels." SAMPLE_NAME,
                                         value_cstr("true"));
        if (doctor_match_webhook(arena, &view, hook, &request).outcome == WEBHOOK_CALLED)
            offer(hook->pod_updates, (DoctorVariant){true, request});
    }
}

static void prepare_pod_updates(DoctorCollector *gather, DoctorWebhook *hook) {
    const KubeFetched *pods = existing_objects_find(gather->evidence, POD_KIND.gvk);
    if (gather->evidence->options.read_only || !pods) {
        hook->pod_updates->fetch =
            kube_fetch_failed(STR("it takes a dry run of an update to a stored Pod"));
        return;
    }
    choose_pods(gather, hook, pods->value);
    hook->pod_updates->fetch = pods->fetch;
    if (kube_fetch_answered(pods->fetch) && !hook->pod_updates->of[0].applies)
        hook->pod_updates->fetch =
            kube_fetch_failed(STR("no Pod that it matches was found to try it on"));
}

void collect_pod_updates(DoctorCollector *gather) {
    for (size_t i = 0; i < gather->evidence->hooks.len; i++) {
        DoctorWebhook *hook = &gather->evidence->hooks.items[i];
        hook->pod_updates =
            mutates_pod_updates(hook) ? ARENA_NEW(gather->arena, DoctorPodUpdates, 1) : NULL;
        if (!hook->pod_updates)
            continue;
        prepare_pod_updates(gather, hook);
        for (size_t j = 0; j < COUNT_OF(hook->pod_updates->of); j++) {
            DoctorVariant *trial = &hook->pod_updates->of[j];
            if (trial->applies)
                doctor_send_dry_run(gather, &trial->request, &trial->dry_run, NULL, NULL);
        }
    }
}

// A dry run does not say which webhook changed the Pod.
void collect_pod_updates_by_review(DoctorCollector *gather, DoctorWebhook *hook,
                                   const DoctorReview *review) {
    for (size_t i = 0; hook->pod_updates && i < COUNT_OF(hook->pod_updates->of); i++) {
        DoctorVariant *trial = &hook->pod_updates->of[i];
        if (trial->applies)
            doctor_send_review(gather, hook, review->endpoint,
                               doctor_make_review(gather->arena, hook, &trial->request),
                               &trial->review, NULL, NULL);
    }
}

// doctor/collect/cluster/existing_objects.c: lists the objects for
// doctor/evidence/existing_objects.h, and tests adding a label to existing Pods.
#include "doctor/evidence/existing_objects.h"

#include "data/build.h"
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/admitter.h"
#include "doctor/evidence/webhook.h"
#include "doctor/samples/variants.h"

#define MAX_OBJECTS 500

// Drops the objects that controllers create in every namespace, since no objectSelector is meant to
// match them.
static Value unless_automatic(Arena *arena, Value object) {
    Str kind = value_text(object, "kind"), name = object_name(object);
    if ((str_is(kind, "ServiceAccount") && str_is(name, "default")) ||
        (str_is(kind, "ConfigMap") &&
         (str_has_suffix(name, STR("-ca.crt")) || str_is(name, "istio-ca-root-cert"))))
        return NO_VALUE;
    return value_with_path(arena, object, "metadata.managedFields", NO_VALUE);
}

static void list_existing(DoctorCollector *collector, Gvk gvk) {
    DoctorEvidence *evidence = collector->evidence;
    const KubeResource *served = kube_discovery_kind(&evidence->discovery, gvk);
    if (!served || existing_objects_find(evidence, gvk))
        return;
    DoctorExistingKind *kind = ARENA_NEW(collector->arena, DoctorExistingKind, 1);
    if (!kind || !VEC_PUSH(collector->arena, &evidence->existing, kind))
        return;
    kind->kind = served->info;
    KubeListOptions listing = {
        kube_target_of_kind(&kind->kind, evidence->options.namespace_name, STR("")),
        .page_size = 100, .limit = MAX_OBJECTS, .transform = unless_automatic};
    if (gvk_is_secret(gvk))
        kind->objects.fetch = kube_fetch_failed(STR("it is about Secrets, which are not listed"));
    else
        kube_fetch_list(collector->group, collector->arena, &listing, &kind->objects, NULL, NULL);
}

static bool mutates_pod_updates(const DoctorWebhook *webhook) {
    return webhook && webhook->examined && webhook->kind == WEBHOOK_MUTATING &&
           rules_cover(webhook->criteria.rules, &POD_KIND, STR(""), 1u << OPERATION_UPDATE);
}

static void list_for_namespace(DoctorCollector *collector, const DoctorAdmitter *admitter) {
    static const char *const workloads[] = {"Deployment", "StatefulSet", "DaemonSet"};
    const MatchCriteria *criteria = admitter->criteria;
    // Leaving `default` out may be harmless if it has no workloads.
    bool may_skip_default = selector_term_count(criteria->namespace_selector) &&
                            str_is(collector->evidence->options.namespace_name, "default");
    if ((selector_term_count(criteria->object_selector) || may_skip_default) &&
        rules_cover(criteria->rules, &POD_KIND, STR(""), 1u << OPERATION_CREATE))
        for (size_t i = 0; i < COUNT_OF(workloads); i++)
            list_existing(collector, gvk_make(STR("apps/v1"), str_from(workloads[i])));
    SampleTarget target;
    if (collector->evidence->options.name.len &&
        existing_objects_target(collector->arena, collector->evidence, criteria, &target))
        list_existing(collector, target.kind.gvk);
}

void collect_existing_objects(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;

    DoctorAdmitterVec admitters = doctor_admitters(collector->arena, evidence);
    for (size_t i = 0; i < admitters.len; i++) {
        const DoctorAdmitter *admitter = &admitters.items[i];
        if (mutates_pod_updates(admitter->webhook) && !evidence->options.read_only)
            list_existing(collector, POD_KIND.gvk);
        if (admitter->examined && evidence->options.namespace_name.len)
            list_for_namespace(collector, admitter);
    }
}

// ---- Pod updates ----

// Pods with a lower rank are tested first. A terminating Pod may already be stuck because of the
// fault, and an old Pod may have been created before the webhook.
static int64_t rank_of(Value pod) {
    if (object_is_terminating(pod))
        return 0;
    return timestamp_seconds(value_path(pod, "metadata.creationTimestamp"));
}

static void offer(DoctorPodUpdates *updates, DoctorVariant variant) {
    for (size_t i = 0; i < COUNT_OF(updates->of) && variant.applies; i++) {
        DoctorVariant held = updates->of[i];
        if (!held.applies ||
            rank_of(variant.request.old_object) < rank_of(held.request.old_object)) {
            updates->of[i] = variant;
            variant = held;
        }
    }
}

static void choose_pods(DoctorCollector *collector, DoctorWebhook *webhook, Value pods) {
    Arena *arena = collector->arena;
    SampleTarget target = {POD_KIND, OPERATION_UPDATE};
    for (size_t i = 0; i < value_item_count(pods); i++) {
        const DoctorVariant *last =
            &webhook->pod_updates->of[COUNT_OF(webhook->pod_updates->of) - 1];
        if (last->applies && rank_of(pods.items[i]) >= rank_of(last->request.old_object))
            continue;
        AdmissionRequest request =
            sample_request(arena, collector->evidence, &target, pods.items[i]);
        request.object = value_with_path(arena, request.object, "metadata.labels." SAMPLE_NAME,
                                         value_cstr("true"));
        if (evidence_match(arena, collector->evidence, webhook, &request).outcome == WEBHOOK_CALLED)
            offer(webhook->pod_updates, (DoctorVariant){true, request});
    }
}

static void prepare_pod_updates(DoctorCollector *collector, DoctorWebhook *webhook) {
    const KubeFetched *pods = existing_objects_find(collector->evidence, POD_KIND.gvk);
    if (collector->evidence->options.read_only || !pods) {
        webhook->pod_updates->fetch =
            kube_fetch_failed(STR("it takes a dry run of an update to a stored Pod"));
        return;
    }
    choose_pods(collector, webhook, pods->value);
    webhook->pod_updates->fetch = pods->fetch;
    if (kube_fetch_answered(pods->fetch) && !webhook->pod_updates->of[0].applies)
        webhook->pod_updates->fetch =
            kube_fetch_failed(STR("no Pod that it matches was found to try it on"));
}

void collect_pod_updates(DoctorCollector *collector) {
    for (size_t i = 0; i < collector->evidence->webhooks.len; i++) {
        DoctorWebhook *webhook = &collector->evidence->webhooks.items[i];
        webhook->pod_updates =
            mutates_pod_updates(webhook) ? ARENA_NEW(collector->arena, DoctorPodUpdates, 1) : NULL;
        if (!webhook->pod_updates)
            continue;
        prepare_pod_updates(collector, webhook);
        for (size_t j = 0; j < COUNT_OF(webhook->pod_updates->of); j++) {
            DoctorVariant *variant = &webhook->pod_updates->of[j];
            if (variant->applies)
                doctor_send_dry_run(collector, &variant->request, &variant->dry_run, NULL, NULL);
        }
    }
}

// The updates are also sent as direct reviews, because a dry run does not say which webhook changed
// the Pod.
void collect_pod_updates_by_review(DoctorCollector *collector, DoctorWebhook *webhook,
                                   const DoctorReview *review) {
    for (size_t i = 0; webhook->pod_updates && i < COUNT_OF(webhook->pod_updates->of); i++) {
        DoctorVariant *variant = &webhook->pod_updates->of[i];
        if (variant->applies)
            doctor_send_review(collector, webhook, review->endpoint,
                               doctor_make_review(collector->arena, webhook, &variant->request),
                               &variant->review, NULL, NULL);
    }
}

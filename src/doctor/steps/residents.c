// Fetches stored objects for doctor/residents.h, and tries a change of label on real Pods.
#include "doctor/residents.h"

#include "data/build.h"
#include "doctor/checkpoint.h"
#include "doctor/hook.h"
#include "doctor/probe.h"
#include "doctor/steps.h"
#include "doctor/trials.h"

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

static void fetch(Gather *gather, Gvk gvk) {
    Evidence *evidence = gather->evidence;
    const KubeResource *served = kube_discovery_kind(&evidence->discovery, gvk);
    if (!served || residents_find(evidence, gvk))
        return;
    ResidentKind *kind = ARENA_NEW(gather->arena, ResidentKind, 1);
    if (!kind || !VEC_PUSH(gather->arena, &evidence->residents->kinds, kind))
        return;
    kind->kind = served->info;
    Listing listing = {kube_target_of_kind(&kind->kind, evidence->options.namespace_name, STR("")),
                       .page_size = 100, .most = MAX_RESIDENTS, .keep = if_somebodys};
    if (gvk.group.len == 0 && str_is(gvk.kind, "Secret"))
        kind->objects.had = had_not(STR("it is about Secrets, which are not listed"));
    else
        gather_list(gather, &listing, &kind->objects, NULL, NULL);
}

static bool mutates_pod_updates(const Hook *hook) {
    return hook && hook->examined && hook->kind == HOOK_MUTATING &&
           rules_cover(hook->criteria.rules, &POD_KIND, STR(""), 1u << OPERATION_UPDATE);
}

static void fetch_for_question(Gather *gather, const Checkpoint *checkpoint) {
    static const char *const workloads[] = {"Deployment", "StatefulSet", "DaemonSet"};
    const MatchCriteria *criteria = checkpoint->criteria;
    if (selector_term_count(criteria->object_selector) &&
        rules_cover(criteria->rules, &POD_KIND, STR(""), 1u << OPERATION_CREATE))
        for (size_t i = 0; i < COUNT_OF(workloads); i++)
            fetch(gather, gvk_make(STR("apps/v1"), str_from(workloads[i])));
    SampleTarget target;
    if (gather->evidence->options.name.len &&
        residents_target(gather->arena, gather->evidence, criteria, &target))
        fetch(gather, target.kind.gvk);
}

void step_residents(Gather *gather) {
    Evidence *evidence = gather->evidence;
    evidence->residents = ARENA_NEW(gather->arena, Residents, 1);
    CheckpointVec checkpoints = checkpoints_of(gather->arena, evidence);
    for (size_t i = 0; evidence->residents && i < checkpoints.len; i++) {
        const Checkpoint *checkpoint = &checkpoints.items[i];
        if (mutates_pod_updates(checkpoint->hook) && !evidence->options.read_only)
            fetch(gather, POD_KIND.gvk);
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

static void offer(PodUpdates *updates, Trial trial) {
    for (size_t i = 0; i < COUNT_OF(updates->of) && trial.applies; i++) {
        Trial held = updates->of[i];
        if (!held.applies || rank_of(trial.request.old_object) < rank_of(held.request.old_object)) {
            updates->of[i] = trial;
            trial = held;
        }
    }
}

static void choose_pods(Gather *gather, Hook *hook, Value pods) {
    Arena *arena = gather->arena;
    ClusterView view = evidence_view(gather->evidence);
    SampleTarget target = {POD_KIND, OPERATION_UPDATE};
    for (size_t i = 0; i < value_item_count(pods); i++) {
        const Trial *last = &hook->pod_updates->of[COUNT_OF(hook->pod_updates->of) - 1];
        if (last->applies && rank_of(pods.items[i]) >= rank_of(last->request.old_object))
            continue;
        Request request = sample_request(arena, gather->evidence, &target, pods.items[i]);
        request.object = value_with_path(arena, request.object, "metadata.labels." SAMPLE_NAME,
                                         value_cstr("true"));
        if (hook_match(arena, &view, hook, &request).outcome == HOOK_CALLED)
            offer(hook->pod_updates, (Trial){true, request});
    }
}

static void prepare_pod_updates(Gather *gather, Hook *hook) {
    const Fetched *pods = residents_find(gather->evidence, POD_KIND.gvk);
    if (gather->evidence->options.read_only || !pods) {
        hook->pod_updates->had = had_not(STR("it takes a dry run of an update to a stored Pod"));
        return;
    }
    choose_pods(gather, hook, pods->value);
    hook->pod_updates->had = pods->had;
    if (had_answer(pods->had) && !hook->pod_updates->of[0].applies)
        hook->pod_updates->had = had_not(STR("no Pod that it matches was found to try it on"));
}

void step_pod_updates(Gather *gather) {
    for (size_t i = 0; i < gather->evidence->hooks.len; i++) {
        Hook *hook = &gather->evidence->hooks.items[i];
        hook->pod_updates =
            mutates_pod_updates(hook) ? ARENA_NEW(gather->arena, PodUpdates, 1) : NULL;
        if (!hook->pod_updates)
            continue;
        prepare_pod_updates(gather, hook);
        for (size_t j = 0; j < COUNT_OF(hook->pod_updates->of); j++) {
            Trial *trial = &hook->pod_updates->of[j];
            if (trial->applies)
                probe_dry_run(gather, &trial->request, &trial->dry_run, NULL, NULL);
        }
    }
}

// A dry run does not say which webhook changed the Pod.
void step_pod_updates_direct(Gather *gather, Hook *hook, const DirectReview *review) {
    for (size_t i = 0; hook->pod_updates && i < COUNT_OF(hook->pod_updates->of); i++) {
        Trial *trial = &hook->pod_updates->of[i];
        if (trial->applies)
            probe_review(gather, hook, review->endpoint,
                         probe_review_of(gather->arena, hook, &trial->request), &trial->review,
                         NULL, NULL);
    }
}

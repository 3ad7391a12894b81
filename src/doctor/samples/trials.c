#include "doctor/samples/trials.h"

#include "data/build.h"
#include "doctor/evidence/existing_objects.h"
#include "doctor/samples/subresources.h"
#include "offline/dry_run/fill.h"
#include "offline/dry_run/workload.h"

#define MAX_STUCK_OF_A_KIND 20
#define MAX_STUCK_IN_A_NAMESPACE 5
#define POD_SECURITY_LABEL "pod-security.kubernetes.io/enforce"
#define NAMESPACE_CONTROLLER "system:serviceaccount:kube-system:namespace-controller"

typedef struct {
    Arena *arena;
    DoctorEvidence *evidence;
    MapBuilder known; // from the hash of a trial's object to the trial
} TrialPlanner;

// ---- Planning ----

// Returns the trial, or an earlier one with the same request. NULL if the arena is full.
static DoctorTrial *add_trial(TrialPlanner *planner, DoctorTrial wanted) {
    DoctorEvidence *evidence = planner->evidence;
    const AdmissionRequest *request = &wanted.sample.request;
    Value key = value_string(str_format(planner->arena, "%llx %.*s",
                                        (unsigned long long)value_hash(request->object),
                                        STR_ARG(sample_describe(planner->arena, request))));
    Value index = map_find(&planner->known, key);
    if (value_exists(index))
        return evidence->trials.items[index.integer];
    DoctorTrial *trial = ARENA_NEW(planner->arena, DoctorTrial, 1);
    if (!trial || !VEC_PUSH(planner->arena, &evidence->trials, trial))
        return NULL;
    map_put(&planner->known, key, value_int((int64_t)evidence->trials.len - 1));
    *trial = wanted;
    return trial;
}

static DoctorSample sample_of(const TrialPlanner *planner, SampleTarget target, Value object,
                              bool stored) {
    return (DoctorSample){.fetch = {KUBE_FETCH_OK},
                          .request =
                              sample_request(planner->arena, planner->evidence, &target, object),
                          .kind = target.kind,
                          .stored = stored,
                          .can_dry_run = {KUBE_FETCH_OK}};
}

static DoctorSample pod_sample(const TrialPlanner *planner, Value pod) {
    return sample_of(planner, (SampleTarget){POD_KIND, OPERATION_CREATE}, pod, false);
}

// The volume is written into the pod, so that the dry run and the replay see the same pod whether
// or not the default ServiceAccount mounts its token.
static Value with_token(const TrialPlanner *planner, Value pod) {
    Arena *arena = planner->arena;
    Value admitted = sample_with_plugins(arena, planner->evidence, pod);
    pod = value_with_path(arena, pod, "spec.serviceAccountName", value_cstr("default"));
    pod = value_with_path(arena, pod, "spec.volumes", value_path(admitted, "spec.volumes"));
    return value_with_path(arena, pod, "spec.containers", value_path(admitted, "spec.containers"));
}

static Value as_controlled(Arena *arena, Value pod) {
    Value owner = MAP_OF(arena, TEXT("apiVersion", "apps/v1"), TEXT("kind", "ReplicaSet"),
                         TEXT("name", SAMPLE_NAME), TEXT("uid", PLACEHOLDER_UID),
                         FIELD("controller", value_bool(true)));
    MapBuilder metadata = map_builder_from(arena, value_field(pod, "metadata"));
    map_set(&metadata, "name", NO_VALUE);
    map_set(&metadata, "generateName", value_cstr(SAMPLE_NAME "-"));
    map_set(&metadata, "ownerReferences", LIST_OF(arena, owner));
    return value_with(arena, pod, STR("metadata"), map_finish(&metadata));
}

static const DoctorTrial *add_plain_pod(TrialPlanner *planner, const DoctorAdmitter *subject,
                                        Str namespace_name, Value labels) {
    Value pod = sample_object(planner->arena, &POD_KIND, NO_VALUE, namespace_name, labels);
    return add_trial(
        planner,
        (DoctorTrial){TRIAL_SAMPLE, pod_sample(planner, with_token(planner, pod)), subject});
}

// A patch that is fine elsewhere is refused where Pod Security is enforced. A webhook that pods
// must opt in to is not tried there, since those pods may never do so.
static void add_enforcing_namespaces(TrialPlanner *planner, const DoctorAdmitter *subject) {
    static const char *const levels[] = {"restricted", "baseline"};
    const DoctorEvidence *evidence = planner->evidence;
    Value all = evidence->namespaces.value;
    if (evidence->options.namespace_name.len ||
        !selector_matches(subject->criteria->object_selector, NO_VALUE))
        return;
    for (size_t level = 0; level < COUNT_OF(levels); level++) {
        for (size_t i = 0; i < value_item_count(all); i++) {
            Value labels = object_labels(all.items[i]);
            if (str_is(value_str(value_field(labels, POD_SECURITY_LABEL)), levels[level]) &&
                !object_is_terminating(all.items[i]) &&
                selector_matches(subject->criteria->namespace_selector, labels)) {
                add_plain_pod(planner, subject, object_name(all.items[i]), NO_VALUE);
                return;
            }
        }
    }
}

static void add_pods(TrialPlanner *planner, const DoctorAdmitter *subject, Value pod) {
    Arena *arena = planner->arena;
    const DoctorTrial *plain =
        add_plain_pod(planner, subject, object_namespace(pod), object_labels(pod));
    Value bare =
        value_with_path(arena, pod, "spec.automountServiceAccountToken", value_bool(false));
    add_trial(planner, (DoctorTrial){TRIAL_NO_TOKEN, pod_sample(planner, bare), subject, plain});
    Value controlled = as_controlled(arena, with_token(planner, pod));
    add_trial(planner,
              (DoctorTrial){TRIAL_CONTROLLED, pod_sample(planner, controlled), subject, plain});
    if (admitter_mutates(subject))
        add_enforcing_namespaces(planner, subject);
}

static void add_sample(TrialPlanner *planner, const DoctorAdmitter *subject,
                       const DoctorSample *sample, const DoctorDryRun *dry_run) {
    const AdmissionRequest *request = &sample->request;
    if (sample->fetch.state != KUBE_FETCH_OK || request->operation > OPERATION_UPDATE)
        return;
    if (request->operation == OPERATION_CREATE && gvk_eq(request->kind, POD_KIND.gvk))
        add_pods(planner, subject, request->object);
    else if (sample->can_dry_run.state == KUBE_FETCH_OK ||
             subresource_has_own_kind(request->subresource))
        add_trial(planner,
                  (DoctorTrial){TRIAL_SAMPLE, *sample, subject,
                                .dry_run = dry_run ? *dry_run : (DoctorDryRun){.ok = false}});
}

static bool is_of_interest(const TrialPlanner *planner, const AdmissionRequest *request) {
    const DoctorAdmitterVec *all = planner->evidence->admitters;
    for (size_t i = 0; i < all->len; i++)
        if (all->items[i].examined &&
            admitter_may_match(planner->arena, planner->evidence, &all->items[i], request))
            return true;
    return false;
}

// Adds a trial that was not made for a webhook or policy, if one that is examined matches it.
static bool add_if_matched(TrialPlanner *planner, DoctorTrial wanted) {
    return is_of_interest(planner, &wanted.sample.request) && add_trial(planner, wanted);
}

static void add_workload(TrialPlanner *planner, const DoctorFailingWorkload *failing) {
    Arena *arena = planner->arena;
    Value workload = failing->object.value;
    WorkloadPod made;
    if (!value_exists(workload) ||
        !workload_pod(arena, node_make(workload, NULL), workload, &made)) {
        Value pod = sample_object(arena, &POD_KIND, NO_VALUE, failing->namespace_name, NO_VALUE);
        add_if_matched(planner,
                       (DoctorTrial){TRIAL_SAMPLE, pod_sample(planner, with_token(planner, pod))});
        return;
    }
    // Some clusters demand more permissions of whoever sets blockOwnerDeletion.
    Value owner = value_with(arena, value_at(value_path(made.pod, "metadata.ownerReferences"), 0),
                             STR("blockOwnerDeletion"), NO_VALUE);
    Value pod = value_with_path(arena, made.pod, "metadata.ownerReferences", LIST_OF(arena, owner));
    add_if_matched(planner, (DoctorTrial){TRIAL_WORKLOAD, pod_sample(planner, pod),
                                          .workload = workload, .reported = failing->message});
}

static bool add_finalizer(TrialPlanner *planner, const KindInfo *kind, Value object) {
    DoctorSample sample = sample_of(planner, (SampleTarget){*kind, OPERATION_UPDATE}, object, true);
    sample.request.object =
        value_with_path(planner->arena, object, "metadata.finalizers", NO_VALUE);
    return add_if_matched(planner, (DoctorTrial){TRIAL_FINALIZER, sample});
}

// The list is ordered by namespace.
static void add_finalizers(TrialPlanner *planner, const DoctorExistingKind *listed) {
    Value objects = listed->objects.value;
    size_t in_all = 0, in_namespace = 0;
    for (size_t i = 0; i < value_item_count(objects) && in_all < MAX_STUCK_OF_A_KIND; i++) {
        if (i > 0 &&
            !str_eq(object_namespace(objects.items[i]), object_namespace(objects.items[i - 1])))
            in_namespace = 0;
        bool added = (in_namespace < MAX_STUCK_IN_A_NAMESPACE || !listed->kind.namespaced) &&
                     add_finalizer(planner, &listed->kind, objects.items[i]);
        in_all += added;
        in_namespace += added;
    }
}

static bool is_emptied(Value namespace_object) {
    Value conditions = value_path(namespace_object, "status.conditions");
    for (size_t i = 0; i < value_item_count(conditions); i++)
        if (str_is(value_text(conditions.items[i], "status"), "True"))
            return false;
    return value_item_count(conditions) > 0;
}

// The namespace controller removes its own finalizer through a subresource. A webhook may well
// forbid that to other users, so it is not tried as a dry run.
static void add_namespace_finalizers(TrialPlanner *planner, Value object) {
    SampleTarget target = {.operation = OPERATION_UPDATE, .subresource = STR("finalize")};
    if (!object_is_terminating(object) || !kinds_builtin(NAMESPACE_KIND, &target.kind))
        return;
    if (value_item_count(value_path(object, "metadata.finalizers")))
        add_finalizer(planner, &target.kind, object);
    if (!value_item_count(value_path(object, "spec.finalizers")) || !is_emptied(object))
        return;
    DoctorSample sample = sample_of(planner, target, object, true);
    sample.request = sample_with_user(planner->arena, sample.request, NAMESPACE_CONTROLLER,
                                      "system:serviceaccounts");
    sample.request.object = value_with_path(planner->arena, object, "spec.finalizers", NO_VALUE);
    sample.can_dry_run = kube_fetch_failed(STR("only the namespace controller makes this request"));
    add_if_matched(planner, (DoctorTrial){TRIAL_FINALIZER, sample});
}

void trials_plan(Arena *arena, DoctorEvidence *evidence) {
    TrialPlanner planner = {arena, evidence, {.arena = arena}};
    for (size_t i = 0; i < evidence->more_samples.len; i++) {
        const DoctorSampleSet *set = evidence->more_samples.items[i];
        const DoctorWebhook *webhook = set->admitter->webhook;
        if (webhook)
            add_sample(&planner, set->admitter, &webhook->sample, webhook->dry_run);
        for (size_t j = 0; j < set->samples.len; j++)
            add_sample(&planner, set->admitter, set->samples.items[j], NULL);
    }
    for (size_t i = 0; i < evidence->failing_workloads.len; i++)
        add_workload(&planner, evidence->failing_workloads.items[i]);
    for (size_t i = 0; i < evidence->terminating.len; i++)
        add_finalizers(&planner, evidence->terminating.items[i]);
    Value namespaces = evidence_terminating_namespaces(arena, evidence);
    for (size_t i = 0; i < value_item_count(namespaces); i++)
        add_namespace_finalizers(&planner, namespaces.items[i]);
}

// ---- Reading a trial ----

AdmissionRequest trial_first_request(Arena *arena, const DoctorEvidence *evidence,
                                     const DoctorTrial *trial) {
    DoctorSample sample = trial->sample;
    if (trial->kind == TRIAL_WORKLOAD && refusal_misses_token_volume(trial->refusal.message))
        sample.request.object = value_with_path(
            arena, sample.request.object, "spec.automountServiceAccountToken", value_bool(false));
    return sample_as_admitted(arena, evidence, &sample);
}

bool trial_is_valid(const DoctorTrial *trial) {
    return trial->sample.stored || sample_is_known(trial->sample.kind.gvk) || trial->dry_run.ok ||
           subresource_has_own_kind(trial->sample.request.subresource);
}

Str trial_describe(Arena *arena, const DoctorTrial *trial) {
    const AdmissionRequest *request = &trial->sample.request;
    Str what = sample_describe(arena, request);
    switch (trial->kind) {
    case TRIAL_NO_TOKEN:
        return str_concat(arena, what, STR(", without the token volume"));
    case TRIAL_CONTROLLED:
        return str_concat(arena, what, STR(", with generateName and an owner"));
    case TRIAL_WORKLOAD:
        return str_format(arena, "%.*s, from the template of %.*s %.*s", STR_ARG(what),
                          STR_ARG(value_text(trial->workload, "kind")),
                          STR_ARG(object_name(trial->workload)));
    case TRIAL_FINALIZER:
        return str_format(arena, "%.*s, removing the finalizers of %.*s", STR_ARG(what),
                          STR_ARG(request->name));
    case TRIAL_SAMPLE:
        break;
    }
    if (trial->sample.stored && request->operation == OPERATION_UPDATE)
        return str_format(arena, "%.*s, changing nothing in %.*s", STR_ARG(what),
                          STR_ARG(request->name));
    return what;
}

bool trial_has_bad_response(const DoctorTrial *trial) {
    DoctorSymptom symptom = symptom_of(trial->refusal.message);
    return trial->refusal.kind == REFUSAL_CALL_FAILED &&
           (symptom == SYMPTOM_HUNG_UP || symptom >= SYMPTOM_BAD_RESPONSE);
}

const DoctorStep *trial_step_of(const DoctorTrial *trial, const DoctorAdmitter *admitter) {
    const DoctorStepVec *steps =
        admitter_mutates(admitter) ? &trial->mutations : &trial->validations;
    for (size_t i = 0; i < steps->len; i++) {
        const DoctorAdmitter *other = steps->items[i]->admitter;
        if (other->webhook == admitter->webhook && other->binding == admitter->binding)
            return steps->items[i];
    }
    return NULL;
}

static bool is_named(const DoctorRefusal *refusal, const DoctorAdmitter *admitter) {
    if (admitter->webhook)
        return refusal->kind != REFUSAL_BY_POLICY && str_eq(refusal->name, admitter->webhook->name);
    return refusal->kind == REFUSAL_BY_POLICY &&
           str_eq(refusal->name, admitter->policy->spec.name) &&
           str_eq(text_between(refusal->message, "' with binding '", "'"),
                  admitter->binding->spec.name);
}

const DoctorAdmitter *trial_refuser(const DoctorTrial *trial) {
    const DoctorStepVec *phases[] = {&trial->mutations, &trial->validations};
    const DoctorAdmitter *named = NULL, *unasked = NULL;
    size_t named_count = 0, unasked_count = 0;
    // Webhooks may share a name, and then their answers in the replay tell them apart.
    for (size_t phase = 0; trial->refusal.name.len && phase < COUNT_OF(phases); phase++) {
        for (size_t i = 0; i < phases[phase]->len; i++) {
            const DoctorStep *step = phases[phase]->items[i];
            if (step->reinvoked || !is_named(&trial->refusal, step->admitter))
                continue;
            if (step->response.kind != RESPONSE_NONE && step->response.kind != RESPONSE_ALLOWED)
                return step->admitter;
            named = step->admitter;
            named_count++;
            unasked = step->response.kind == RESPONSE_NONE ? named : unasked;
            unasked_count += step->response.kind == RESPONSE_NONE;
        }
    }
    return named_count == 1 ? named : unasked_count == 1 ? unasked : NULL;
}

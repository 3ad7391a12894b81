// doctor/collect/cluster/samples.c: finds sample requests that each webhook and policy matches. It
// uses a synthetic object where it can build a valid one. Otherwise it uses an existing object, but
// never a Secret.
#include "data/build.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/existing_objects.h"
#include "doctor/samples/replicas.h"
#include "doctor/samples/subresources.h"

#define MAX_TARGETS 6
// Of each operation and subresource, besides the first sample.
#define MAX_MORE_TARGETS 3
#define OBJECTS_TO_READ 5
// A broken conversion webhook can make a list hang, and a sample is not worth a long wait.
#define LIST_TIMEOUT_MS 3000

typedef struct {
    DoctorCollector *collector;
    DoctorAdmitter admitter;
    DoctorSample *out;
    SampleTargetVec targets;
    bool is_first; // the search is for a webhook's own `sample`
    size_t at;
    Str namespace_name;
    KubeFetched stored, crd;
} SampleSearch;

static void try_next(SampleSearch *search);

static Str crd_name(Arena *arena, const KindInfo *kind) {
    return str_format(arena, "%.*s.%.*s", STR_ARG(kind->resource), STR_ARG(kind->gvk.group));
}

static bool is_conversion(const SampleSearch *search) {
    return search->admitter.webhook && search->admitter.webhook->kind == WEBHOOK_CONVERSION;
}

static KubeFetchStatus dry_run_obstacle(DoctorCollector *collector, const SampleTarget *target,
                                        bool stored) {
    if (target->operation > OPERATION_UPDATE)
        return kube_fetch_failed(
            STR("it is asked only about deleting or connecting, which is never tried"));
    if (target->operation == OPERATION_CREATE && target->subresource.len)
        return kube_fetch_failed(STR("it is asked only about evicting or binding pods, which is "
                                     "never tried as a dry run"));
    if (!evidence_honours_dry_run(collector->evidence, &target->kind))
        return kube_fetch_failed(
            kube_fetch_answered(collector->evidence->crds.fetch)
                ? STR("an aggregated API serves its resource, and may ignore dryRun")
                : collector->evidence->crds.fetch.reason);
    if (target->operation == OPERATION_UPDATE && !stored)
        return kube_fetch_failed(
            gvk_is_secret(target->kind.gvk)
                ? STR("it is asked only about updates, and real Secrets are never used")
                : STR("it is asked only about updates, and no object was found to try"));
    return (KubeFetchStatus){KUBE_FETCH_OK};
}

static bool can_build_sample(const SampleTarget *target) {
    Str sub = target->subresource;
    return target->operation != OPERATION_CONNECT &&
           (sub.len == 0 || str_is_one_of(sub, "status ephemeralcontainers resize scale"));
}

// Offers an object as the sample, and returns true if the search is over. A sample that cannot be
// dry-run is kept as a fallback while the search goes on.
static bool offer(SampleSearch *search, Value object, bool stored) {
    DoctorCollector *collector = search->collector;
    Arena *arena = collector->arena;
    const SampleTarget *target = &search->targets.items[search->at];
    AdmissionRequest request = sample_request(arena, collector->evidence, target, object);
    DoctorMatch match = admitter_match(arena, collector->evidence, &search->admitter, &request);
    DoctorSample sample = {.fetch = {KUBE_FETCH_OK},
                           .request = request,
                           .kind = target->kind,
                           .stored = stored,
                           .can_dry_run = dry_run_obstacle(collector, target, stored),
                           .description = sample_describe(arena, &request),
                           .surely_matches = match.outcome == WEBHOOK_CALLED,
                           .crd = search->crd.value};
    if (match.outcome != WEBHOOK_CALLED && match.outcome != WEBHOOK_MATCH_UNKNOWN) {
        if (search->out->fetch.state != KUBE_FETCH_OK)
            search->out->fetch = kube_fetch_failed(
                str_format(arena, "no request was found that it takes: %.*s", STR_ARG(match.why)));
        return false;
    }
    if (search->out->fetch.state != KUBE_FETCH_OK || sample.can_dry_run.state == KUBE_FETCH_OK)
        *search->out = sample;
    return sample.can_dry_run.state == KUBE_FETCH_OK;
}

static bool offer_synthetic(SampleSearch *search, Value schema) {
    Arena *arena = search->collector->arena;
    const KindInfo *kind = &search->targets.items[search->at].kind;
    const MatchCriteria *criteria = search->admitter.criteria;
    Value labels = sample_labels(arena, criteria->object_selector);
    if (gvk_eq(kind->gvk, NAMESPACE_KIND)) { // both selectors test a Namespace's own labels
        Value more = sample_labels(arena, criteria->namespace_selector);
        for (size_t i = 0; i < value_member_count(more); i++)
            labels =
                value_with(arena, labels, value_str(more.members[i].key), more.members[i].value);
    }
    return offer(search, sample_object(arena, kind, schema, search->namespace_name, labels), false);
}

static void on_crd(void *data) {
    SampleSearch *search = data;
    Value version = value_item_where(value_path(search->crd.value, "spec.versions"), "name",
                                     search->targets.items[search->at].kind.gvk.version);
    if (!offer_synthetic(search, value_path(version, "schema.openAPIV3Schema"))) {
        search->at++;
        try_next(search);
    }
}

// Strips an existing object down to what a client would send to create it. The name can stay,
// because admission runs before the AlreadyExists conflict.
static Value as_new(Arena *arena, Value object) {
    Value old = value_field(object, "metadata");
    Value metadata = MAP_OF(arena, FIELD("name", value_field(old, "name")),
                            FIELD("namespace", value_field(old, "namespace")),
                            FIELD("labels", value_field(old, "labels")),
                            FIELD("annotations", value_field(old, "annotations")));
    return value_with(arena, value_with(arena, object, STR("status"), NO_VALUE), STR("metadata"),
                      metadata);
}

// A CRD is large, and only the first sample may be a made-up object for a subresource.
static bool needs_schema(const SampleSearch *search) {
    return search->is_first || !search->targets.items[search->at].subresource.len;
}

static void read_crd(SampleSearch *search, KubeCallback *done) {
    DoctorCollector *collector = search->collector;
    Str name = crd_name(collector->arena, &search->targets.items[search->at].kind);
    kube_fetch(collector->group, collector->arena,
               kube_target("apiextensions.k8s.io/v1", "customresourcedefinitions", STR(""), name),
               &search->crd, done, search);
}

static void keep_crd(void *data) {
    SampleSearch *search = data;
    search->out->crd = search->crd.value;
}

static void on_stored(void *data) {
    SampleSearch *search = data;
    DoctorCollector *collector = search->collector;
    const SampleTarget *target = &search->targets.items[search->at];
    for (size_t i = 0; i < value_item_count(search->stored.value); i++) {
        Value object = search->stored.value.items[i];
        // The Scale of zero replicas has no spec.replicas, which is not the ordinary case.
        if (object_is_terminating(object) ||
            (str_is(target->subresource, "scale") &&
             value_int_or(value_path(object, "spec.replicas"), 1) == 0))
            continue;
        if (target->operation == OPERATION_CREATE)
            object = as_new(collector->arena, object);
        if (!offer(search, object, true))
            continue;
        // The variants of a webhook's own sample depend on what the schema prunes.
        if (search->is_first && !kind_is_builtin(target->kind.gvk))
            read_crd(search, keep_crd);
        return;
    }
    if (kind_is_builtin(target->kind.gvk) || !needs_schema(search))
        on_crd(search);
    else
        read_crd(search, on_crd);
}

static void read_stored(SampleSearch *search) {
    DoctorCollector *collector = search->collector;
    const MatchCriteria *criteria = search->admitter.criteria;
    const KindInfo *kind = &search->targets.items[search->at].kind;
    // A few objects from any namespace are likely to match, unless the selector matches only some
    // namespaces.
    bool anywhere =
        !collector->evidence->options.namespace_name.len &&
        selector_matches(criteria->namespace_selector, NO_VALUE) &&
        (!kind_is_builtin(kind->gvk) || !selector_term_count(criteria->object_selector));

    KubeListOptions listing = {
        kube_target_of_kind(kind, anywhere ? STR("") : search->namespace_name, STR("")),
        selector_text(collector->arena, criteria->object_selector), .limit = OBJECTS_TO_READ,
        .timeout_ms = LIST_TIMEOUT_MS, .once = true};
    kube_fetch_list(collector->group, collector->arena, &listing, &search->stored, on_stored,
                    search);
}

static void try_next(SampleSearch *search) {
    DoctorCollector *collector = search->collector;
    for (; search->at < search->targets.len; search->at++) {
        const SampleTarget *target = &search->targets.items[search->at];
        search->crd = (KubeFetched){0};
        if ((search->is_first && !can_build_sample(target)) ||
            (target->kind.namespaced && !search->namespace_name.len))
            continue;
        bool needs_stored =
            target->operation == OPERATION_UPDATE ||
            (target->operation == OPERATION_CREATE && !sample_is_known(target->kind.gvk));
        if (needs_stored && !gvk_is_secret(target->kind.gvk) && !is_conversion(search) &&
            evidence_honours_dry_run(collector->evidence, &target->kind)) {
            read_stored(search);
            return;
        }
        if (!kind_is_builtin(target->kind.gvk) &&
            evidence_honours_dry_run(collector->evidence, &target->kind)) {
            search->stored = (KubeFetched){0};
            on_stored(search);
            return;
        }
        if (offer_synthetic(search, NO_VALUE))
            return;
    }
}

// Creating an object in a version other than the stored one makes the API server convert it.
static SampleTargetVec conversion_targets(DoctorCollector *collector,
                                          const DoctorWebhook *webhook) {
    KindInfoVec served = {0};
    SampleTargetVec targets = {0};
    if (!kinds_of_crd(collector->arena, webhook->parent, &served))
        return targets;
    for (size_t i = 0; i < served.len && targets.len == 0; i++)
        if (!str_eq(served.items[i].gvk.version, doctor_stored_version(webhook)))
            (void)VEC_PUSH(collector->arena, &targets, (SampleTarget){served.items[i]});
    return targets;
}

static Str why_no_sample(const DoctorEvidence *evidence, const SampleSearch *search) {
    if (search->targets.len == 0 && is_conversion(search))
        return STR("only the stored version is served, so no request needs converting");
    if (search->targets.len == 0)
        return kube_fetch_answered(evidence->discovered)
                   ? STR("its rules match nothing that can be tried")
                   : evidence->discovered.reason;
    if (!can_build_sample(&search->targets.items[0]))
        return STR("it is asked only about subresources that are never tried");
    return kube_fetch_answered(evidence->namespaces.fetch)
               ? STR("it selects no namespace to try it in")
               : evidence->namespaces.fetch.reason;
}

static void find_sample(DoctorCollector *collector, const DoctorAdmitter *admitter,
                        SampleTargetVec targets, DoctorSample *out) {
    SampleSearch *search = ARENA_NEW(collector->arena, SampleSearch, 1);
    if (!search)
        return;
    *search = (SampleSearch){.collector = collector,
                             .admitter = *admitter,
                             .out = out,
                             .targets = targets,
                             .is_first = admitter->webhook && out == &admitter->webhook->sample,
                             .namespace_name = sample_namespace(
                                 collector->arena, collector->evidence, admitter->criteria)};
    out->fetch = kube_fetch_failed(why_no_sample(collector->evidence, search));
    try_next(search);
}

void collect_samples(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        DoctorWebhook *webhook = &evidence->webhooks.items[i];
        if (webhook->examined)
            find_sample(
                collector, &(DoctorAdmitter){webhook, .criteria = &webhook->criteria},
                webhook->kind == WEBHOOK_CONVERSION
                    ? conversion_targets(collector, webhook)
                    : sample_targets(collector->arena, evidence, &webhook->criteria, MAX_TARGETS),
                &webhook->sample);
    }
}

// ---- More samples ----

static bool is_first_sample(const DoctorAdmitter *admitter, const SampleTarget *target) {
    const DoctorSample *first = admitter->webhook ? &admitter->webhook->sample : NULL;
    return first && first->fetch.state == KUBE_FETCH_OK &&
           gvk_eq(first->kind.gvk, target->kind.gvk) &&
           first->request.operation == target->operation &&
           str_eq(first->request.subresource, target->subresource);
}

static void find_each(DoctorCollector *collector, DoctorSampleSet *set, SampleTargetVec targets) {
    for (size_t i = 0; i < targets.len; i++) {
        DoctorSample *sample = ARENA_NEW(collector->arena, DoctorSample, 1);
        if (sample && !is_first_sample(set->admitter, &targets.items[i]) &&
            VEC_PUSH(collector->arena, &set->samples, sample))
            find_sample(collector, set->admitter, (SampleTargetVec){&targets.items[i], 1}, sample);
    }
}

// The main resources for which the rules cover one operation, each in one version.
static SampleTargetVec targets_of_operation(DoctorCollector *collector, MatchRules rules,
                                            AdmissionOperation operation, size_t most) {
    Arena *arena = collector->arena;
    MatchRule *narrowed = ARENA_NEW(arena, MatchRule, rules.len);
    for (size_t i = 0; narrowed && i < rules.len; i++) {
        narrowed[i] = rules.items[i];
        narrowed[i].operations &= 1u << operation;
    }
    MatchCriteria criteria = {{narrowed, narrowed ? rules.len : 0}};
    SampleTargetVec all = sample_targets(arena, collector->evidence, &criteria, MAX_TARGETS),
                    out = {0};
    StrVec resources = {0};
    for (size_t i = 0; i < all.len && out.len < most; i++) {
        Str name = crd_name(arena, &all.items[i].kind);
        if (!all.items[i].subresource.len && !str_vec_has(&resources, name) &&
            VEC_PUSH(arena, &resources, name))
            (void)VEC_PUSH(arena, &out, all.items[i]);
    }
    return out;
}

static void find_replica_samples(DoctorCollector *collector, const DoctorAdmitter *admitter) {
    SampleTargetVec targets = replicas_targets(collector->arena, collector->evidence, admitter);
    for (size_t i = 0; i < targets.len; i++) {
        DoctorReplicaProbe *probe = ARENA_NEW(collector->arena, DoctorReplicaProbe, 1);
        if (!probe || !VEC_PUSH(collector->arena, &collector->evidence->replica_probes, probe))
            return;
        probe->admitter = admitter;
        find_sample(collector, admitter, (SampleTargetVec){&targets.items[i], 1}, &probe->sample);
    }
}

static void find_more_samples(DoctorCollector *collector, DoctorSampleSet *set) {
    static const char *const subresources[] = {"scale", "status", "eviction", "binding"};
    const DoctorAdmitter *admitter = set->admitter;
    MatchRules rules = admitter->criteria->rules;
    // A validating webhook has no patch that could fail for one kind and not for another.
    size_t most = admitter->webhook && !admitter_mutates(admitter) ? 1 : MAX_MORE_TARGETS;
    for (AdmissionOperation operation = 0; operation <= OPERATION_UPDATE; operation++)
        find_each(collector, set, targets_of_operation(collector, rules, operation, most));
    for (size_t i = 0; i < COUNT_OF(subresources); i++)
        find_each(collector, set,
                  subresource_targets(collector->arena, collector->evidence, rules, subresources[i],
                                      subresources[i], MAX_MORE_TARGETS));
    if (admitter->webhook)
        find_replica_samples(collector, admitter);
}

void collect_admitters(DoctorCollector *collector) {
    DoctorAdmitterVec *all = ARENA_NEW(collector->arena, DoctorAdmitterVec, 1);
    static const DoctorAdmitterVec none;
    if (all)
        *all = doctor_admitters(collector->arena, collector->evidence);
    collector->evidence->admitters = all ? all : &none;
}

void collect_more_samples(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    for (size_t i = 0; !evidence->options.read_only && i < evidence->admitters->len; i++) {
        if (!evidence->admitters->items[i].examined)
            continue;
        DoctorSampleSet *set = ARENA_NEW(collector->arena, DoctorSampleSet, 1);
        if (!set || !VEC_PUSH(collector->arena, &evidence->more_samples, set))
            return;
        set->admitter = &evidence->admitters->items[i];
        find_more_samples(collector, set);
    }
}

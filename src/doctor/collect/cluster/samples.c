// doctor/collect/cluster/samples.c: finds a sample request that each webhook matches. It uses a
// synthetic object where it can build a valid one. Otherwise it uses an existing object, but never
// a Secret.
#include "data/build.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/webhook.h"
#include "doctor/samples/sample.h"

#define MAX_TARGETS 6
#define OBJECTS_TO_READ 5
// A broken conversion webhook can make a list hang, and a sample is not worth a long wait.
#define LIST_TIMEOUT_MS 3000

typedef struct {
    DoctorCollector *collector;
    DoctorWebhook *webhook;
    SampleTargetVec targets;
    size_t at;
    Str namespace_name;
    KubeFetched stored, crd;
} SampleSearch;

static void try_next(SampleSearch *search);

static Str crd_name(Arena *arena, const KindInfo *kind) {
    return str_format(arena, "%.*s.%.*s", STR_ARG(kind->resource), STR_ARG(kind->gvk.group));
}

// An aggregated API server is free to ignore dryRun.
static bool honours_dry_run(DoctorCollector *collector, const KindInfo *kind) {
    Str name = crd_name(collector->arena, kind);
    return kind_is_builtin(kind->gvk) ||
           value_exists(value_item_where(collector->evidence->crds.value, "metadata.name", name));
}

static KubeFetchStatus dry_run_obstacle(DoctorCollector *collector, const SampleTarget *target,
                                        bool stored) {
    if (target->operation > OPERATION_UPDATE)
        return kube_fetch_failed(
            STR("it is asked only about deleting or connecting, which is never tried"));
    if (!honours_dry_run(collector, &target->kind))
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

// A sample can be built only for the subresources whose request carries the whole object.
static bool can_build_sample(const SampleTarget *target) {
    Str sub = target->subresource;
    return target->operation != OPERATION_CONNECT &&
           (sub.len == 0 || str_is_one_of(sub, "status ephemeralcontainers resize"));
}

// Offers an object as the sample, and returns true if the search is over. A sample that cannot be
// dry-run is kept as a fallback while the search goes on.
static bool offer(SampleSearch *search, Value object, bool stored) {
    DoctorCollector *collector = search->collector;
    Arena *arena = collector->arena;
    DoctorWebhook *webhook = search->webhook;
    const SampleTarget *target = &search->targets.items[search->at];
    AdmissionRequest request = sample_request(arena, collector->evidence, target, object);
    DoctorMatch match = evidence_match(arena, collector->evidence, webhook, &request);
    DoctorSample sample = {.fetch = {KUBE_FETCH_OK},
                           .request = request,
                           .kind = target->kind,
                           .stored = stored,
                           .can_dry_run = dry_run_obstacle(collector, target, stored),
                           .description = sample_describe(arena, &request),
                           .surely_matches = match.outcome == WEBHOOK_CALLED};
    if (match.outcome != WEBHOOK_CALLED && match.outcome != WEBHOOK_MATCH_UNKNOWN) {
        if (webhook->sample.fetch.state != KUBE_FETCH_OK)
            webhook->sample.fetch = kube_fetch_failed(
                str_format(arena, "no request was found that it takes: %.*s", STR_ARG(match.why)));
        return false;
    }
    if (webhook->sample.fetch.state != KUBE_FETCH_OK || sample.can_dry_run.state == KUBE_FETCH_OK)
        webhook->sample = sample;
    return sample.can_dry_run.state == KUBE_FETCH_OK;
}

static bool offer_synthetic(SampleSearch *search, Value schema) {
    Arena *arena = search->collector->arena;
    const KindInfo *kind = &search->targets.items[search->at].kind;
    const MatchCriteria *criteria = &search->webhook->criteria;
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

static void on_stored(void *data) {
    SampleSearch *search = data;
    DoctorCollector *collector = search->collector;
    const SampleTarget *target = &search->targets.items[search->at];
    for (size_t i = 0; i < value_item_count(search->stored.value); i++) {
        Value object = search->stored.value.items[i];
        if (object_is_terminating(object))
            continue;
        if (target->operation == OPERATION_CREATE)
            object = as_new(collector->arena, object);
        if (offer(search, object, true))
            return;
    }
    search->crd = (KubeFetched){0};
    if (kind_is_builtin(target->kind.gvk))
        on_crd(search);
    else
        kube_fetch(collector->group, collector->arena,
                   kube_target("apiextensions.k8s.io/v1", "customresourcedefinitions", STR(""),
                               crd_name(collector->arena, &target->kind)),
                   &search->crd, on_crd, search);
}

static void read_stored(SampleSearch *search) {
    DoctorCollector *collector = search->collector;
    const MatchCriteria *criteria = &search->webhook->criteria;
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
        if (!can_build_sample(target) || (target->kind.namespaced && !search->namespace_name.len))
            continue;
        bool needs_stored =
            target->operation == OPERATION_UPDATE ||
            (target->operation == OPERATION_CREATE && !sample_is_known(target->kind.gvk));
        if (needs_stored && !gvk_is_secret(target->kind.gvk) &&
            search->webhook->kind != WEBHOOK_CONVERSION &&
            honours_dry_run(collector, &target->kind)) {
            read_stored(search);
            return;
        }
        if (!kind_is_builtin(target->kind.gvk) && honours_dry_run(collector, &target->kind)) {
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
    if (search->targets.len == 0 && search->webhook->kind == WEBHOOK_CONVERSION)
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

void collect_samples(DoctorCollector *collector) {
    Arena *arena = collector->arena;
    DoctorEvidence *evidence = collector->evidence;
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        DoctorWebhook *webhook = &evidence->webhooks.items[i];
        SampleSearch *search = webhook->examined ? ARENA_NEW(arena, SampleSearch, 1) : NULL;
        if (!search)
            continue;
        *search = (SampleSearch){
            collector, webhook,
            .targets = webhook->kind == WEBHOOK_CONVERSION
                           ? conversion_targets(collector, webhook)
                           : sample_targets(arena, evidence, &webhook->criteria, MAX_TARGETS),
            .namespace_name = sample_namespace(arena, evidence, &webhook->criteria)};
        webhook->sample.fetch = kube_fetch_failed(why_no_sample(evidence, search));
        try_next(search);
    }
}

// doctor/collect/cluster/samples.c: finds, for each hook, a request that it would be sent. An
// object is made up where that gives a valid one. Otherwise a stored one is borrowed, but never a
// Secret.
#include "data/build.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/webhook.h"
#include "doctor/samples/sample.h"

#define MAX_TARGETS 6
#define OBJECTS_TO_READ 5

typedef struct {
    DoctorWebhook *hook;
    SampleTargetVec targets;
    size_t at;
    Str namespace_name;
    KubeFetched stored, crd;
} SampleSearch;

static void try_next(DoctorCollector *gather, SampleSearch *search);

static bool is_builtin(const KindInfo *kind) {
    KindInfo unused;
    return kinds_builtin(kind->gvk, &unused);
}

static Str crd_name(Arena *arena, const KindInfo *kind) {
    return str_format(arena, "%.*s.%.*s", STR_ARG(kind->resource), STR_ARG(kind->gvk.group));
}

// An aggregated API server is free to ignore dryRun.
static bool honours_dry_run(DoctorCollector *gather, const KindInfo *kind) {
    Value crds = gather->evidence->crds.value;
    Str name = crd_name(gather->arena, kind);
    for (size_t i = 0; i < value_item_count(crds); i++)
        if (str_eq(value_text(crds.items[i], "metadata.name"), name))
            return true;
    return is_builtin(kind);
}

static bool is_secret(const KindInfo *kind) {
    return kind->gvk.group.len == 0 && str_is(kind->resource, "secrets");
}

static KubeFetchStatus dry_run_obstacle(DoctorCollector *gather, const SampleTarget *target,
                                        bool stored) {
    if (target->operation > OPERATION_UPDATE)
        return kube_fetch_failed(
            STR("it is asked only about deleting or connecting, which is never tried"));
    if (!honours_dry_run(gather, &target->kind))
        return kube_fetch_failed(
            kube_fetch_answered(gather->evidence->crds.fetch)
                ? STR("an aggregated API serves its resource, and may ignore dryRun")
                : gather->evidence->crds.fetch.reason);
    if (target->operation == OPERATION_UPDATE && !stored)
        return kube_fetch_failed(
            is_secret(&target->kind)
                ? STR("it is asked only about updates, and real Secrets are never used")
                : STR("it is asked only about updates, and no object was found to try"));
    return (KubeFetchStatus){KUBE_FETCH_OK};
}

// A subresource's request holds the object itself only for these.
static bool can_be_made(const SampleTarget *target) {
    Str sub = target->subresource;
    return target->operation != OPERATION_CONNECT &&
           (sub.len == 0 || str_is(sub, "status") || str_is(sub, "ephemeralcontainers") ||
            str_is(sub, "resize"));
}

// True if the search is over. A sample that cannot be a dry run is kept in case no better comes.
static bool offer(DoctorCollector *gather, SampleSearch *search, Value object, bool stored) {
    Arena *arena = gather->arena;
    DoctorWebhook *hook = search->hook;
    const SampleTarget *target = &search->targets.items[search->at];
    AdmissionRequest request = sample_request(arena, gather->evidence, target, object);
    ClusterView view = evidence_view(gather->evidence);
    DoctorMatch match = hook->kind == WEBHOOK_CONVERSION
                            ? (DoctorMatch){WEBHOOK_CALLED}
                            : doctor_match_webhook(arena, &view, hook, &request);
    DoctorSample sample = {{KUBE_FETCH_OK},
                           request,
                           target->kind,
                           stored,
                           dry_run_obstacle(gather, target, stored),
                           sample_describe(arena, &request),
                           .surely_matches = match.outcome == WEBHOOK_CALLED};
    if (match.outcome != WEBHOOK_CALLED && match.outcome != WEBHOOK_MATCH_UNKNOWN) {
        if (hook->sample.fetch.state != KUBE_FETCH_OK)
            hook->sample.fetch = kube_fetch_failed(
                str_format(arena, "no request was found that it takes: %.*s", STR_ARG(match.why)));
        return false;
    }
    if (hook->sample.fetch.state != KUBE_FETCH_OK || sample.can_dry_run.state == KUBE_FETCH_OK)
        hook->sample = sample;
    return sample.can_dry_run.state == KUBE_FETCH_OK;
}

static bool offer_made_up(DoctorCollector *gather, SampleSearch *search, Value schema) {
    Arena *arena = gather->arena;
    const KindInfo *kind = &search->targets.items[search->at].kind;
    const MatchCriteria *criteria = &search->hook->criteria;
    Value labels = sample_labels(arena, criteria->object_selector);
    if (gvk_eq(kind->gvk, NAMESPACE_KIND)) { // it must meet both selectors itself
        Value more = sample_labels(arena, criteria->namespace_selector);
        for (size_t i = 0; i < value_member_count(more); i++)
            labels =
                value_with(arena, labels, value_str(more.members[i].key), more.members[i].value);
    }
    return offer(gather, search, sample_object(arena, kind, schema, search->namespace_name, labels),
                 false);
}

static void move_on(DoctorCollector *gather, SampleSearch *search) {
    search->at++;
    try_next(gather, search);
}

static void on_crd(DoctorCollector *gather, void *data) {
    SampleSearch *search = data;
    Value versions = value_path(search->crd.value, "spec.versions"), schema = NO_VALUE;
    for (size_t i = 0; i < value_item_count(versions); i++)
        if (str_eq(value_text(versions.items[i], "name"),
                   search->targets.items[search->at].kind.gvk.version))
            schema = value_path(versions.items[i], "schema.openAPIV3Schema");
    if (!offer_made_up(gather, search, schema))
        move_on(gather, search);
}

// What somebody would send to create it. It keeps its name: admission comes before the conflict.
static Value as_new(Arena *arena, Value object) {
    Value old = value_field(object, "metadata");
    Value metadata = MAP_OF(arena, FIELD("name", value_field(old, "name")),
                            FIELD("namespace", value_field(old, "namespace")),
                            FIELD("labels", value_field(old, "labels")),
                            FIELD("annotations", value_field(old, "annotations")));
    return value_with(arena, value_with(arena, object, STR("status"), NO_VALUE), STR("metadata"),
                      metadata);
}

static void on_stored(DoctorCollector *gather, void *data) {
    SampleSearch *search = data;
    const SampleTarget *target = &search->targets.items[search->at];
    for (size_t i = 0; i < value_item_count(search->stored.value); i++) {
        Value object = search->stored.value.items[i];
        if (value_is_set(value_path(object, "metadata.deletionTimestamp")))
            continue;
        if (target->operation == OPERATION_CREATE)
            object = as_new(gather->arena, object);
        if (offer(gather, search, object, true))
            return;
    }
    search->crd = (KubeFetched){0};
    if (is_builtin(&target->kind))
        on_crd(gather, search);
    else
        collector_get(gather,
                      kube_target("apiextensions.k8s.io/v1", "customresourcedefinitions", STR(""),
                                  crd_name(gather->arena, &target->kind)),
                      &search->crd, on_crd, search);
}

static void read_stored(DoctorCollector *gather, SampleSearch *search) {
    const DoctorEvidence *evidence = gather->evidence;
    const MatchCriteria *criteria = &search->hook->criteria;
    const KindInfo *kind = &search->targets.items[search->at].kind;
    // A few from anywhere are likely to do, unless the selector takes only some namespaces.
    bool anywhere = !evidence->options.namespace_name.len &&
                    selector_matches(criteria->namespace_selector, NO_VALUE) &&
                    (!is_builtin(kind) || !selector_term_count(criteria->object_selector));
    Buf selector = buf_in(gather->arena);
    selector_write(&selector, criteria->object_selector);
    DoctorListing listing = {
        kube_target_of_kind(kind, anywhere ? STR("") : search->namespace_name, STR("")),
        buf_str(&selector), .most = OBJECTS_TO_READ, .is_optional = true};
    collector_list(gather, &listing, &search->stored, on_stored, search);
}

static void try_next(DoctorCollector *gather, SampleSearch *search) {
    for (; search->at < search->targets.len; search->at++) {
        const SampleTarget *target = &search->targets.items[search->at];
        if (!can_be_made(target) || (target->kind.namespaced && !search->namespace_name.len))
            continue;
        bool needs_stored =
            target->operation == OPERATION_UPDATE ||
            (target->operation == OPERATION_CREATE && !sample_is_known(target->kind.gvk));
        if (needs_stored && !is_secret(&target->kind) && search->hook->kind != WEBHOOK_CONVERSION &&
            honours_dry_run(gather, &target->kind)) {
            read_stored(gather, search);
            return;
        }
        if (!is_builtin(&target->kind) && honours_dry_run(gather, &target->kind)) {
            search->stored = (KubeFetched){0};
            on_stored(gather, search);
            return;
        }
        if (offer_made_up(gather, search, NO_VALUE))
            return;
    }
}

// Creating an object in a version other than the stored one makes the API server convert it.
static SampleTargetVec conversion_targets(DoctorCollector *gather, const DoctorWebhook *hook) {
    KindInfoVec served = {0};
    SampleTargetVec targets = {0};
    if (!kinds_of_crd(gather->arena, hook->holder, &served))
        return targets;
    for (size_t i = 0; i < served.len && targets.len == 0; i++)
        if (!str_eq(served.items[i].gvk.version, doctor_stored_version(hook)))
            (void)VEC_PUSH(gather->arena, &targets, (SampleTarget){served.items[i]});
    return targets;
}

static Str why_no_sample(const DoctorEvidence *evidence, const SampleSearch *search) {
    if (search->targets.len == 0 && search->hook->kind == WEBHOOK_CONVERSION)
        return STR("only the stored version is served, so no request needs converting");
    if (search->targets.len == 0)
        return kube_fetch_answered(evidence->discovered)
                   ? STR("its rules match nothing that can be tried")
                   : evidence->discovered.reason;
    if (!can_be_made(&search->targets.items[0]))
        return STR("it is asked only about subresources that are never tried");
    return kube_fetch_answered(evidence->namespaces.fetch)
               ? STR("it selects no namespace to try it in")
               : evidence->namespaces.fetch.reason;
}

void collect_samples(DoctorCollector *gather) {
    Arena *arena = gather->arena;
    DoctorEvidence *evidence = gather->evidence;
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        DoctorWebhook *hook = &evidence->hooks.items[i];
        SampleSearch *search = hook->examined ? ARENA_NEW(arena, SampleSearch, 1) : NULL;
        if (!search)
            continue;
        *search =
            (SampleSearch){hook,
                           hook->kind == WEBHOOK_CONVERSION
                               ? conversion_targets(gather, hook)
                               : sample_targets(arena, evidence, &hook->criteria, MAX_TARGETS),
                           .namespace_name = sample_namespace(arena, evidence, &hook->criteria)};
        hook->sample.fetch = kube_fetch_failed(why_no_sample(evidence, search));
        try_next(gather, search);
    }
}

#include "doctor/samples/replicas.h"

#include "data/build.h"
#include "doctor/samples/subresources.h"

#define MAX_KINDS 3
#define MANY_REPLICAS 10000
// A rule with both a minimum and a maximum may deny all the other counts.
#define FEW_REPLICAS 3

static bool sees_scales(const DoctorAdmitter *admitter, const KindInfo *kind) {
    return rules_cover(admitter->criteria->rules, kind, STR("scale"), 1u << OPERATION_UPDATE) &&
           selector_matches(admitter->criteria->object_selector, NO_VALUE);
}

static bool is_scale_covered(const DoctorEvidence *evidence, const DoctorAdmitter *own,
                             const KindInfo *kind) {
    for (size_t i = 0; own->webhook && i < evidence->admitters->len; i++) {
        const DoctorAdmitter *other = &evidence->admitters->items[i];
        if (other->webhook && str_eq(other->webhook->configuration, own->webhook->configuration) &&
            sees_scales(other, kind))
            return true;
    }
    return sees_scales(own, kind);
}

SampleTargetVec replicas_targets(Arena *arena, const DoctorEvidence *evidence,
                                 const DoctorAdmitter *admitter) {
    SampleTargetVec out = {0}, all = subresource_targets(arena, evidence, admitter->criteria->rules,
                                                         "scale", "", MAX_KINDS);
    for (size_t i = 0; i < all.len; i++)
        if (!is_scale_covered(evidence, admitter, &all.items[i].kind))
            (void)VEC_PUSH(arena, &out, all.items[i]);
    return out;
}

void replicas_prepare(Arena *arena, const DoctorEvidence *evidence, DoctorReplicaProbe *probe,
                      bool direct) {
    const DoctorSample *sample = &probe->sample;
    const char *path =
        str_chars(str_copy(arena, subresource_replicas_path(evidence, &sample->kind)));
    AdmissionRequest request =
        direct ? sample_as_admitted(arena, evidence, sample) : sample->request;
    // A made-up object cannot be updated in a dry run, so its creation stands in for that.
    if (!direct && !sample->stored)
        request = sample_request(arena, evidence, &(SampleTarget){sample->kind, OPERATION_CREATE},
                                 request.object);
    int64_t own = value_int_or(value_path(request.object, path), 1);
    const int64_t counts[REPLICA_COUNTS] = {own > 0 ? own : 1, MANY_REPLICAS, 0, FEW_REPLICAS};
    for (size_t i = 0; i < REPLICA_COUNTS; i++) {
        probe->counts[i] = counts[i];
        probe->of[i] = (DoctorVariant){true, request};
        probe->of[i].request.object =
            value_with_path(arena, request.object, path, value_int(counts[i]));
    }
}

DoctorResponse replicas_response(Arena *arena, const DoctorReplicaProbe *probe, size_t index) {
    const DoctorVariant *variant = &probe->of[index];
    return variant->review.endpoint
               ? response_of_review(arena, probe->admitter->webhook, &variant->review)
               : response_of_dry_run(arena, probe->admitter->webhook, &variant->dry_run);
}

bool replicas_are_policed(Arena *arena, const DoctorReplicaProbe *probe, size_t *allowed,
                          size_t *denied) {
    *allowed = *denied = REPLICA_COUNTS;
    for (size_t i = REPLICA_COUNTS; i-- > 0;) {
        DoctorResponseKind kind = replicas_response(arena, probe, i).kind;
        *allowed = kind == RESPONSE_ALLOWED ? i : *allowed;
        *denied = kind == RESPONSE_DENIED ? i : *denied;
    }
    return *allowed < REPLICA_COUNTS && *denied < REPLICA_COUNTS;
}

AdmissionRequest replicas_scale_request(Arena *arena, const DoctorEvidence *evidence,
                                        const DoctorReplicaProbe *probe, size_t index) {
    SampleTarget target = {probe->sample.kind, OPERATION_UPDATE, STR("scale")};
    AdmissionRequest request =
        sample_request(arena, evidence, &target, probe->sample.request.object);
    // The stored Scale may lack spec.replicas, so the patch must add the field and not replace it.
    request.old_object = value_with(arena, request.old_object, STR("spec"), value_empty_map());
    request.object =
        value_with_path(arena, request.object, "spec.replicas", value_int(probe->counts[index]));
    return request;
}

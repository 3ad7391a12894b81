#include "doctor/evidence/existing_objects.h"

const KubeFetched *existing_objects_find(const DoctorEvidence *evidence, Gvk gvk) {
    for (size_t i = 0; i < evidence->existing.len; i++)
        if (gvk_eq(evidence->existing.items[i]->kind.gvk, gvk))
            return &evidence->existing.items[i]->objects;
    return NULL;
}

bool existing_objects_target(Arena *arena, const DoctorEvidence *evidence,
                             const MatchCriteria *criteria, SampleTarget *out) {
    MatchRule *rules = ARENA_NEW(arena, MatchRule, criteria->rules.len);
    if (!rules)
        return false;
    for (size_t i = 0; i < criteria->rules.len; i++) {
        rules[i] = criteria->rules.items[i];
        rules[i].scope = MATCH_SCOPE_NAMESPACED;
    }
    SampleTargetVec targets =
        sample_targets(arena, evidence, &(MatchCriteria){{rules, criteria->rules.len}}, 1);
    if (targets.len)
        *out = targets.items[0];
    return targets.len > 0;
}

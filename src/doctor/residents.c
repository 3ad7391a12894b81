#include "doctor/residents.h"

const Fetched *residents_find(const Evidence *evidence, Gvk gvk) {
    const Residents *residents = evidence->residents;
    for (size_t i = 0; residents && i < residents->kinds.len; i++)
        if (gvk_eq(residents->kinds.items[i]->kind.gvk, gvk))
            return &residents->kinds.items[i]->objects;
    return NULL;
}

bool residents_target(Arena *arena, const Evidence *evidence, const MatchCriteria *criteria,
                      SampleTarget *out) {
    MatchRule *rules = ARENA_NEW(arena, MatchRule, criteria->rules.len);
    if (!rules)
        return false;
    for (size_t i = 0; i < criteria->rules.len; i++) {
        rules[i] = criteria->rules.items[i];
        rules[i].scope = SCOPE_NAMESPACED;
    }
    SampleTargetVec targets =
        sample_targets(arena, evidence, &(MatchCriteria){{rules, criteria->rules.len}}, 1);
    if (targets.len)
        *out = targets.items[0];
    return targets.len > 0;
}

#include "audit/tally.h"

#include <stdlib.h>

void audit_counts_add(AuditCounts *counts, unsigned effects) {
    counts->objects++;
    for (size_t i = 0; i < AUDIT_EFFECT_COUNT; i++)
        counts->effects[i] += (effects >> i) & 1;
}

// A Namespace is cluster-scoped, and yet may be excluded, so that is part of the key.
static Value key_of(Arena *arena, Str name, const AuditResult *result) {
    return value_string(str_format(arena, "%d%.*s/%.*s", result->excluded,
                                   STR_ARG(result->namespace_name), STR_ARG(name)));
}

bool audit_tally_has(const AuditTally *tally, Arena *scratch, Str name, const AuditResult *result) {
    return value_exists(map_find(&tally->places, key_of(scratch, name, result)));
}

void audit_tally_add(AuditTally *tally, Arena *scratch, Str name, const AuditResult *result,
                     unsigned effects) {
    Arena *arena = tally->places.arena;
    Value place = map_find(&tally->places, key_of(scratch, name, result));
    if (!value_exists(place)) {
        place = value_int((int64_t)tally->rows.len);
        AuditRow row = {str_copy(arena, name), str_copy(arena, result->namespace_name),
                        result->excluded};
        if (!VEC_PUSH(arena, &tally->rows, row))
            return;
        map_put(&tally->places, key_of(arena, name, result), place);
    }
    audit_counts_add(&tally->rows.items[place.integer].counts, effects);
}

void audit_tally_add_policies(AuditTally *tally, Arena *scratch, const AuditResult *result) {
    MapBuilder effects = {.arena = scratch};
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const AuditOutcome *outcome = &result->outcomes.items[i];
        Value policy = value_string(outcome->policy), earlier = map_find(&effects, policy);
        map_put(&effects, policy,
                value_int((value_exists(earlier) ? earlier.integer : 0) | 1 << outcome->effect));
    }
    for (size_t i = 0; i < effects.len; i++)
        audit_tally_add(tally, scratch, value_str(effects.members[i].key), result,
                        (unsigned)effects.members[i].value.integer);
}

static int compare_rows(const void *left, const void *right) {
    const AuditRow *a = left, *b = right;
    int order = str_compare(a->name, b->name);
    order = order ? order : str_compare(a->namespace_name, b->namespace_name);
    return order ? order : a->excluded - b->excluded;
}

void audit_tally_sort(AuditTally *tally) {
    if (tally->rows.len > 0)
        qsort(tally->rows.items, tally->rows.len, sizeof(AuditRow), compare_rows);
}

#include "scan/tally.h"

#include <stdlib.h>

void scan_counts_add_again(ScanCounts *counts, unsigned earlier, unsigned effects) {
    counts->objects += earlier == 0;
    for (size_t i = 0; i < SCAN_EFFECT_COUNT; i++)
        counts->effects[i] += ((effects & ~earlier) >> i) & 1;
}

void scan_counts_add(ScanCounts *counts, unsigned effects) {
    scan_counts_add_again(counts, 0, effects);
}

// A Namespace object has no namespace and yet may be excluded, so `excluded` is part of the key.
static Value key_of(Arena *arena, Str name, const ScanResult *result) {
    return value_string(str_format(arena, "%d%.*s/%.*s", result->excluded,
                                   STR_ARG(result->namespace_name), STR_ARG(name)));
}

const ScanTallyRow *scan_tally_find(const ScanTally *tally, Arena *scratch, Str name,
                                    const ScanResult *result) {
    Value place = map_find(&tally->index, key_of(scratch, name, result));
    return value_exists(place) ? &tally->rows.items[place.integer] : NULL;
}

ScanCounts *scan_tally_counts(ScanTally *tally, Arena *scratch, Str name,
                              const ScanResult *result) {
    Arena *arena = tally->index.arena;
    Value place = map_find(&tally->index, key_of(scratch, name, result));
    if (!value_exists(place)) {
        place = value_int((int64_t)tally->rows.len);
        ScanTallyRow row = {.name = str_copy(arena, name),
                            .namespace_name = str_copy(arena, result->namespace_name),
                            .excluded = result->excluded,
                            .id = tally->rows.len};
        if (!VEC_PUSH(arena, &tally->rows, row))
            return NULL;
        map_put(&tally->index, key_of(arena, name, result), place);
    }
    return &tally->rows.items[place.integer].counts;
}

void scan_tally_add(ScanTally *tally, Arena *scratch, Str name, const ScanResult *result,
                    unsigned effects) {
    ScanCounts *counts = scan_tally_counts(tally, scratch, name, result);
    if (counts)
        scan_counts_add(counts, effects);
}

void scan_tally_add_policies(ScanTally *tally, Arena *scratch, const ScanResult *result) {
    MapBuilder effects = {.arena = scratch};
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        Value policy = value_string(outcome->policy), earlier = map_find(&effects, policy);
        map_put(&effects, policy,
                value_int((value_exists(earlier) ? earlier.integer : 0) | 1 << outcome->effect));
    }
    for (size_t i = 0; i < effects.len; i++)
        scan_tally_add(tally, scratch, value_str(effects.members[i].key), result,
                       (unsigned)effects.members[i].value.integer);
}

static int compare_rows(const void *left, const void *right) {
    const ScanTallyRow *a = left, *b = right;
    int order = str_compare(a->name, b->name);
    order = order ? order : str_compare(a->namespace_name, b->namespace_name);
    return order ? order : a->excluded - b->excluded;
}

void scan_tally_sort(ScanTally *tally) {
    if (tally->rows.len > 0)
        qsort(tally->rows.items, tally->rows.len, sizeof(ScanTallyRow), compare_rows);
}

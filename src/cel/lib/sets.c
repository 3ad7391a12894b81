// cel/lib/sets.c: set operations on lists. Both the work and the cost are the product of the two
// lists' sizes.
#include "cel/libraries.h"

static bool has_all(CelEval *eval, Value list, Value wanted) {
    for (size_t i = 0; i < wanted.len; i++)
        if (!cel_list_has(eval, list, wanted.items[i]))
            return false;
    return true;
}

static Value contains(CelEval *eval, const Value *args) {
    return value_bool(has_all(eval, args[0], args[1]));
}

static Value equivalent(CelEval *eval, const Value *args) {
    return value_bool(has_all(eval, args[0], args[1]) && has_all(eval, args[1], args[0]));
}

static Value intersects(CelEval *eval, const Value *args) {
    for (size_t i = 0; i < args[0].len && args[1].len > 0; i++)
        if (cel_list_has(eval, args[1], args[0].items[i]))
            return value_bool(true);
    return value_bool(false);
}

static uint64_t one_way_cost(const Value *args, size_t count) {
    (void)count;
    return 1 + cel_cost_size(args[0]) * cel_cost_size(args[1]);
}

static uint64_t both_ways_cost(const Value *args, size_t count) {
    return cel_cost_product(2, one_way_cost(args, count)) - 1;
}

// clang-format off
static const CelOverload overloads[] = {
    {"sets.contains", CEL_GLOBAL, {CEL_LIST(CEL_A), CEL_LIST(CEL_A)}, CEL_BOOL, contains,
     one_way_cost, .since = 29,
     .doc = "Whether the first list holds every item of the second.",
     .example = "sets.contains(['get', 'list', 'watch'], ['list'])"},
    {"sets.equivalent", CEL_GLOBAL, {CEL_LIST(CEL_A), CEL_LIST(CEL_A)}, CEL_BOOL, equivalent,
     both_ways_cost, .since = 29,
     .doc = "Whether each list holds every item of the other list.",
     .example = "sets.equivalent([1, 2, 2], [2, 1])"},
    {"sets.intersects", CEL_GLOBAL, {CEL_LIST(CEL_A), CEL_LIST(CEL_A)}, CEL_BOOL, intersects,
     one_way_cost, .since = 29,
     .doc = "Whether the lists have an item in common.",
     .example = "sets.intersects(['ALL', 'CHOWN'], ['ALL'])"},
};
// clang-format on

const CelLibrary cel_sets_library = {
    .title = "Sets",
    .intro = "A set is a list whose order and repeats are ignored.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};

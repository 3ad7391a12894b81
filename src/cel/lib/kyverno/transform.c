// Kyverno's function that pairs two lists of objects.
#include "cel/libraries.h"
#include "data/build.h"

static Value pair_lists(CelEval *eval, const Value *args) {
    Value keys = args[0], values = args[1];
    if (keys.len != values.len)
        return cel_error(eval, "listObjToMap needs lists of equal length, but got %u and %u items",
                         keys.len, values.len);
    MapBuilder pairs = {.arena = eval->arena};
    for (size_t i = 0; i < keys.len; i++) {
        if (keys.items[i].kind != VALUE_MAP || values.items[i].kind != VALUE_MAP)
            return cel_error(eval, "listObjToMap needs lists of maps, but item %zu is no map", i);
        Value key = value_find(keys.items[i], args[2]),
              value = value_find(values.items[i], args[3]);
        if (key.kind != VALUE_STRING)
            return cel_error(eval, "listObjToMap found no string '%.*s' in item %zu of the keys",
                             STR_ARG(value_str(args[2])), i);
        if (!cel_count_steps(eval,
                             ((size_t)key.len + args[2].len + args[3].len) / CEL_BYTES_PER_STEP))
            return cel_stop(eval, eval->stop);
        map_put(&pairs, key, value_exists(value) ? value : value_null());
    }
    return map_finish(&pairs);
}

// Each pair takes two lookups and an insertion.
static uint64_t pair_cost(const Value *args, size_t count) {
    (void)count;
    return 1 + 3 * (uint64_t)value_item_count(args[0]);
}

// clang-format off
#define SIGNATURE \
    CEL_GLOBAL, {CEL_LIST(CEL_DYN), CEL_LIST(CEL_DYN), CEL_STRING, CEL_STRING}, \
    CEL_MAP(CEL_DYN, CEL_DYN), pair_lists, pair_cost

static const CelOverload overloads[] = {
    {"listObjToMap", SIGNATURE,
     .doc = "Pairs two equally long lists of maps by position. The third argument names the field "
            "of the first list that gives each key, which must be a string. The fourth names the "
            "field of the second that gives each value, which is null if it is missing.",
     .example = "listObjToMap([{'name': 'a'}], [{'port': 80}], 'name', 'port') == {'a': 80}"},
    {"transform.listObjToMap", SIGNATURE},
};
// clang-format on

const CelLibrary cel_kyverno_transform_library = {
    .title = "Lists of objects",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};

// cel/lib/lists.c: Kubernetes' own functions on lists, and cel-go's list extension.
#include "cel/lib/costs.h"
#include "cel/libraries.h"
#include "data/build.h"

#include <inttypes.h>

// The cost of the call itself and of creating the resulting list.
#define NEW_LIST_COST 11
#define SORT_STEPS_PER_ITEM 16

// Two items that cannot be compared, such as a number and a string, are treated as equal.
static int order(Value a, Value b) {
    Value result = cel_compare(a, b);
    return cel_is_error(result) ? 0 : (int)result.integer;
}

static Value is_sorted(CelEval *eval, const Value *args) {
    (void)eval;
    for (size_t i = 0; i < args[0].len; i++) {
        if (!cel_is_ordered(args[0].items[i]))
            return cel_no_overload();
        if (i > 0 && order(args[0].items[i - 1], args[0].items[i]) > 0)
            return value_bool(false);
    }
    return value_bool(true);
}

static Value extreme(Value list, int direction) {
    Value best = list.items[0];
    for (size_t i = 1; i < list.len; i++) {
        if (!cel_is_ordered(list.items[i]))
            return cel_no_overload();
        if (order(list.items[i], best) == direction)
            best = list.items[i];
    }
    return best;
}

static Value min(CelEval *eval, const Value *args) {
    return args[0].len ? extreme(args[0], -1) : cel_error(eval, "min called on empty list");
}

static Value max(CelEval *eval, const Value *args) {
    return args[0].len ? extreme(args[0], 1) : cel_error(eval, "max called on empty list");
}

static Value sum_from(CelEval *eval, Value total, Value list) {
    for (size_t i = 0; i < list.len && !cel_is_error(total); i++)
        total = cel_add(eval, total, list.items[i]);
    return total;
}

static Value sum_ints(CelEval *eval, const Value *args) {
    return sum_from(eval, value_int(0), args[0]);
}

static Value sum_uints(CelEval *eval, const Value *args) {
    return sum_from(eval, cel_uint(0), args[0]);
}

static Value sum_doubles(CelEval *eval, const Value *args) {
    return sum_from(eval, value_double(0), args[0]);
}

static Value sum_durations(CelEval *eval, const Value *args) {
    return sum_from(eval, cel_duration(0), args[0]);
}

static Value index_of(CelEval *eval, const Value *args) {
    for (size_t i = 0; i < args[0].len; i++)
        if (value_is_true(cel_equal(eval, args[0].items[i], args[1])))
            return value_int((int64_t)i);
    return value_int(-1);
}

static Value last_index_of(CelEval *eval, const Value *args) {
    int64_t index = (int64_t)args[0].len - 1;
    while (index >= 0 && !value_is_true(cel_equal(eval, args[0].items[index], args[1])))
        index--;
    return value_int(index);
}

static Value includes(CelEval *eval, const Value *args) {
    if (args[0].kind == VALUE_LIST)
        return value_bool(cel_list_has(eval, args[0], args[1]));
    return value_bool(value_is_true(cel_equal(eval, args[0], args[1])));
}

static Value slice(CelEval *eval, const Value *args) {
    int64_t start = args[1].integer, end = args[2].integer;
    const char *problem = NULL;
    if (start < 0 || end < 0)
        problem = "negative indexes not supported";
    else if (start > end)
        problem = "start index must be less than or equal to end index";
    else if (end > args[0].len)
        problem = str_chars(str_format(eval->arena, "list is length %" PRIu32, args[0].len));
    if (problem)
        return cel_error(eval, "cannot slice(%" PRId64 ", %" PRId64 "), %s", start, end, problem);
    return value_list(start < end ? args[0].items + start : NULL, (size_t)(end - start));
}

// The next three costs depend on the size of the result. An error has size 1.
static uint64_t slice_cost(const Value *args, size_t count) {
    (void)count;
    bool valid = args[0].kind == VALUE_LIST && args[1].kind == VALUE_INT &&
                 args[2].kind == VALUE_INT && args[1].integer >= 0 &&
                 args[1].integer <= args[2].integer && args[2].integer <= args[0].len;
    return NEW_LIST_COST + (valid ? (uint64_t)(args[2].integer - args[1].integer) : 1);
}

static uint64_t reverse_cost(const Value *args, size_t count) {
    (void)count;
    return NEW_LIST_COST + (args[0].kind == VALUE_LIST ? (uint64_t)args[0].len : 1);
}

static uint64_t range_cost(const Value *args, size_t count) {
    (void)count;
    if (args[0].kind != VALUE_INT)
        return NEW_LIST_COST + 1;
    return NEW_LIST_COST + (args[0].integer > 0 ? args[0].uinteger : 0);
}

static Value reverse(CelEval *eval, const Value *args) {
    ListBuilder result = {.arena = eval->arena};
    for (size_t i = args[0].len; i > 0; i--)
        list_add(&result, args[0].items[i - 1]);
    return list_finish(&result);
}

static Value range(CelEval *eval, const Value *args) {
    size_t count = args[0].integer > 0 ? (size_t)args[0].integer : 0;
    Value *items = ARENA_RAW(eval->arena, Value, count);
    if (!items)
        return cel_no_memory(eval);
    for (size_t i = 0; i < count; i++)
        items[i] = value_int((int64_t)i);
    return value_list(items, count);
}

static void add_flattened(CelEval *eval, ListBuilder *out, Value list, int64_t depth) {
    for (size_t i = 0; i < list.len && !out->failed && cel_count_steps(eval, 1); i++) {
        if (depth > 0 && list.items[i].kind == VALUE_LIST)
            add_flattened(eval, out, list.items[i], depth - 1);
        else
            list_add(out, list.items[i]);
    }
}

static Value flatten(CelEval *eval, const Value *args) {
    bool has_depth = value_exists(args[1]);
    if (args[0].kind != VALUE_LIST || (has_depth && args[1].kind != VALUE_INT))
        return cel_error(eval, "no such overload: %s.flatten(%s)", cel_type_of(args[0])->name,
                         has_depth ? cel_type_of(args[1])->name : "");
    if (has_depth && args[1].integer < 0)
        return cel_error(eval, "level must be non-negative");
    ListBuilder result = {.arena = eval->arena};
    add_flattened(eval, &result, args[0], has_depth ? args[1].integer : 1);
    return list_finish(&result);
}

static uint64_t flatten_cost(const Value *args, size_t count) {
    int64_t depth = count > 1 ? value_int_or(args[1], 1) : 1;
    uint64_t visits = cel_cost_product(depth < 0 ? 1 : (uint64_t)depth, cel_cost_size(args[0]));
    return visits > UINT64_MAX - NEW_LIST_COST ? UINT64_MAX : visits + NEW_LIST_COST;
}

// The cost of comparing each item of the last argument with every other item.
static uint64_t pairwise_cost(const Value *args, size_t count) {
    Value list = args[count - 1], first = value_at(list, 0);
    double pairs = (double)value_item_count(list) * (double)value_item_count(list);
    bool texts = first.kind == VALUE_STRING || first.kind == VALUE_BYTES;
    return NEW_LIST_COST + (uint64_t)(pairs * (texts ? 2 + CEL_SCAN_FACTOR : 2));
}

// This is quadratic, but the cost limit allows a list of only about 700 items.
static Value distinct(CelEval *eval, const Value *args) {
    ListBuilder result = {.arena = eval->arena};
    for (size_t i = 0; i < args[0].len; i++)
        if (!cel_list_has(eval, value_list(result.items, result.len), args[0].items[i]))
            list_add(&result, args[0].items[i]);
    return list_finish(&result);
}

// A stable sort by key. `spare` must have space for half of the entries.
static void merge_sort(Member *entries, size_t count, Member *spare) {
    if (count < 2)
        return;
    size_t half = count / 2;
    merge_sort(entries, half, spare);
    merge_sort(entries + half, count - half, spare);
    memcpy(spare, entries, half * sizeof *spare);
    for (size_t left = 0, right = half, next = 0; left < half; next++) {
        bool right_first = right < count && order(entries[right].key, spare[left].key) < 0;
        entries[next] = right_first ? entries[right++] : spare[left++];
    }
}

static Value sort_by_keys(CelEval *eval, const Value *args) {
    Value list = args[0], keys = args[1];
    if (list.kind != VALUE_LIST || keys.kind != VALUE_LIST || list.len != keys.len)
        return cel_error(eval, "no such overload: @sortByAssociatedKeys");
    if (list.len > 0 && !cel_is_ordered(keys.items[0]))
        return cel_error(eval, "list elements must be comparable");
    // If the list is dyn, the cost model does not charge for the sort, so count it as steps.
    cel_count_steps(eval, (uint64_t)list.len * SORT_STEPS_PER_ITEM);
    Member *entries = ARENA_RAW(eval->arena, Member, (size_t)list.len + list.len / 2);
    Value *items = ARENA_RAW(eval->arena, Value, list.len);
    if (!entries || !items)
        return cel_no_memory(eval);
    for (size_t i = 0; i < list.len; i++) {
        if (keys.items[i].kind != keys.items[0].kind)
            return cel_error(eval, "list elements must have the same type");
        if (!cel_count_text_steps(eval, keys.items[i]))
            return cel_stop(eval, eval->stop);
        entries[i] = (Member){keys.items[i], list.items[i]};
    }
    merge_sort(entries, list.len, entries + list.len);
    for (size_t i = 0; i < list.len; i++)
        items[i] = entries[i].value;
    return value_list(items, list.len);
}

static Value sort(CelEval *eval, const Value *args) {
    if (args[0].kind != VALUE_LIST)
        return cel_error(eval, "no such overload: sort");
    return sort_by_keys(eval, (Value[]){args[0], args[0]});
}

// clang-format off
// Expands to one overload for each ordered type. The remaining macro arguments go to the first
// overload.
#define ORDERED(ROW, ...) \
    {ROW(CEL_INT), __VA_ARGS__}, {ROW(CEL_UINT)}, {ROW(CEL_DOUBLE)}, {ROW(CEL_BOOL)}, \
    {ROW(CEL_DURATION)}, {ROW(CEL_TIMESTAMP)}, {ROW(CEL_STRING)}, {ROW(CEL_BYTES)}

#define IS_SORTED(T) "isSorted", CEL_METHOD, {CEL_LIST(T)}, CEL_BOOL, is_sorted, cel_cost_traverse
#define MIN(T) "min", CEL_METHOD, {CEL_LIST(T)}, T, min, cel_cost_traverse
#define MAX(T) "max", CEL_METHOD, {CEL_LIST(T)}, T, max, cel_cost_traverse
#define SORT(T) "sort", CEL_METHOD, {CEL_LIST(T)}, CEL_LIST(T), sort, pairwise_cost, \
    CEL_COST_IF_UNAMBIGUOUS | CEL_UNGUARDED, .since = 34
#define SORT_BY(T) "@sortByAssociatedKeys", CEL_METHOD, {CEL_LIST(CEL_A), CEL_LIST(T)}, \
    CEL_LIST(CEL_A), sort_by_keys, pairwise_cost, \
    CEL_COST_IF_UNAMBIGUOUS | CEL_UNGUARDED | CEL_HIDDEN, .since = 34

static const CelOverload overloads[] = {
    ORDERED(IS_SORTED,
     .doc = "Whether no item is smaller than the one before it.",
     .example = "[1, 2, 2].isSorted()"),
    {"sum", CEL_METHOD, {CEL_LIST(CEL_INT)}, CEL_INT, sum_ints, cel_cost_traverse,
     .doc = "The total; zero for an empty list.",
     .example = "[1, 2, 3].sum() == 6"},
    {"sum", CEL_METHOD, {CEL_LIST(CEL_UINT)}, CEL_UINT, sum_uints, cel_cost_traverse},
    {"sum", CEL_METHOD, {CEL_LIST(CEL_DOUBLE)}, CEL_DOUBLE, sum_doubles, cel_cost_traverse},
    {"sum", CEL_METHOD, {CEL_LIST(CEL_DURATION)}, CEL_DURATION, sum_durations, cel_cost_traverse},
    ORDERED(MIN,
     .doc = "The smallest item; an error for an empty list.",
     .example = "[443, 80].min() == 80"),
    ORDERED(MAX,
     .doc = "The largest item; an error for an empty list.",
     .example = "[443, 80].max() == 443"),
    {"indexOf", CEL_METHOD, {CEL_LIST(CEL_A), CEL_A}, CEL_INT, index_of, cel_cost_traverse,
     .doc = "The index of the first equal item, or -1.",
     .example = "['a', 'b', 'b'].indexOf('b') == 1"},
    {"lastIndexOf", CEL_METHOD, {CEL_LIST(CEL_A), CEL_A}, CEL_INT, last_index_of,
     cel_cost_traverse,
     .doc = "The index of the last equal item, or -1.",
     .example = "['a', 'b', 'b'].lastIndexOf('b') == 2"},
    {"includes", CEL_METHOD, {CEL_DYN, CEL_DYN}, CEL_BOOL, includes, cel_cost_traverse,
     .since = 37,
     .doc = "For a list, whether it contains the argument. For any other value, whether it equals "
            "the argument.",
     .example = "['a', 'b'].includes('a') && 'a'.includes('a')"},
    {"slice", CEL_METHOD, {CEL_LIST(CEL_A), CEL_INT, CEL_INT}, CEL_LIST(CEL_A), slice, slice_cost,
     .since = 34,
     .doc = "The items from the first index up to, but not including, the second.",
     .example = "[1, 2, 3, 4].slice(1, 3) == [2, 3]"},
    {"flatten", CEL_METHOD, {CEL_LIST(CEL_LIST(CEL_A))}, CEL_LIST(CEL_A), flatten, flatten_cost,
     CEL_UNGUARDED, .since = 34,
     .doc = "Replaces inner lists by their items, one level deep or to a given depth.",
     .example = "[[1, 2], [3]].flatten() == [1, 2, 3]"},
    {"flatten", CEL_METHOD, {CEL_LIST(CEL_DYN), CEL_INT}, CEL_LIST(CEL_DYN), flatten,
     flatten_cost, CEL_UNGUARDED, .since = 34},
    ORDERED(SORT,
     .doc = "The list sorted in ascending order. All items must have the same type.",
     .example = "['b', 'a'].sort() == ['a', 'b']"),
    ORDERED(SORT_BY, .doc = NULL),
    {"distinct", CEL_METHOD, {CEL_LIST(CEL_A)}, CEL_LIST(CEL_A), distinct, pairwise_cost,
     .since = 34,
     .doc = "The list without duplicates. The first of equal items is kept.",
     .example = "[2, 1, 2].distinct() == [2, 1]"},
    {"reverse", CEL_METHOD, {CEL_LIST(CEL_A)}, CEL_LIST(CEL_A), reverse, reverse_cost, .since = 34,
     .doc = "The list in reverse order.",
     .example = "[1, 2, 3].reverse() == [3, 2, 1]"},
    {"lists.range", CEL_GLOBAL, {CEL_INT}, CEL_LIST(CEL_INT), range, range_cost, .since = 34,
     .doc = "The integers from 0 up to, but not including, the argument.",
     .example = "lists.range(3) == [0, 1, 2]"},
};
// clang-format on

const CelLibrary cel_lists_library = {
    .title = "Lists",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};

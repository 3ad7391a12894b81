// Equality, order, membership, negation, indexing and the conditional.
#include "cel/libraries.h"
#include "cel/origin.h"

static Value equal(CelEval *eval, const Value *args) {
    return cel_equal(eval, args[0], args[1]);
}

static Value not_equal(CelEval *eval, const Value *args) {
    return value_bool(!value_is_true(cel_equal(eval, args[0], args[1])));
}

// Whether the three-way comparison of the operands (-1, 0 or 1) is between `low` and `high`.
static Value order_within(CelEval *eval, const Value *args, const char *name, int low, int high) {
    if (!cel_is_ordered(args[0]))
        return cel_unsupported(eval, name, args[0]);
    Value order = cel_compare(args[0], args[1]);
    return cel_is_error(order) ? order : value_bool(order.integer >= low && order.integer <= high);
}

static Value less(CelEval *eval, const Value *args) {
    return order_within(eval, args, "_<_", -1, -1);
}

static Value at_most(CelEval *eval, const Value *args) {
    return order_within(eval, args, "_<=_", -1, 0);
}

static Value greater(CelEval *eval, const Value *args) {
    return order_within(eval, args, "_>_", 1, 1);
}

static Value at_least(CelEval *eval, const Value *args) {
    return order_within(eval, args, "_>=_", 0, 1);
}

static Value is_in(CelEval *eval, const Value *args) {
    if (args[1].kind == VALUE_MAP && args[0].kind == VALUE_BYTES && cel_is_built(args[1]))
        return cel_unhashable();
    if (args[1].kind == VALUE_MAP)
        return value_bool(value_exists(value_find(args[1], args[0])));
    return args[1].kind == VALUE_LIST ? value_bool(cel_list_has(eval, args[1], args[0]))
                                      : cel_no_overload();
}

static Value logical_not(CelEval *eval, const Value *args) {
    (void)eval;
    return args[0].kind == VALUE_BOOL ? value_bool(!args[0].boolean) : cel_no_overload();
}

static Value unwrapped(Value value) {
    while (value.kind == VALUE_OPTIONAL && value.items)
        value = *value.items;
    return value;
}

// The cost depends on the smaller operand. The shorter one is measured first, so that comparing
// with a long string does not count all of its code points.
static uint64_t cost_of_comparing(const Value *args, size_t count) {
    (void)count;
    Value a = unwrapped(args[0]), b = unwrapped(args[1]);
    bool a_is_string = a.kind == VALUE_STRING;
    bool a_first = !a_is_string || (b.kind == VALUE_STRING && a.len <= b.len);
    uint64_t size = cel_cost_size(a_first ? a : b);
    Value other = a_first ? b : a;
    if (other.kind != VALUE_STRING || other.len < 4 * size) {
        uint64_t other_size = cel_cost_size(other);
        size = other_size < size ? other_size : size;
    }
    return size <= 10 ? size > 0 : cel_cost_scale(size, CEL_SCAN_FACTOR);
}

static uint64_t cost_of_equal(const Value *args, size_t count) {
    return args[0].kind == VALUE_OPAQUE ? 1 : cost_of_comparing(args, count);
}

static uint64_t cost_of_searching(const Value *args, size_t count) {
    (void)count;
    return cel_cost_size(args[1]);
}

#define FLAGS (CEL_UNGUARDED | CEL_COST_IF_UNAMBIGUOUS)
#define MIXED(name, run, left, right)                                                              \
    { name, CEL_GLOBAL, {left, right}, CEL_BOOL, run, NULL, FLAGS, 28 }
#define SAME(name, run, type, cost)                                                                \
    { name, CEL_GLOBAL, {type, type}, CEL_BOOL, run, cost, FLAGS }

// clang-format off
#define ORDERING(name, run)                                                                        \
    SAME(name, run, CEL_BOOL, NULL),                                                               \
    SAME(name, run, CEL_INT, NULL),                                                                \
    MIXED(name, run, CEL_INT, CEL_DOUBLE),                                                         \
    MIXED(name, run, CEL_INT, CEL_UINT),                                                           \
    SAME(name, run, CEL_UINT, NULL),                                                               \
    MIXED(name, run, CEL_UINT, CEL_DOUBLE),                                                        \
    MIXED(name, run, CEL_UINT, CEL_INT),                                                           \
    SAME(name, run, CEL_DOUBLE, NULL),                                                             \
    MIXED(name, run, CEL_DOUBLE, CEL_INT),                                                         \
    MIXED(name, run, CEL_DOUBLE, CEL_UINT),                                                        \
    SAME(name, run, CEL_STRING, cost_of_comparing),                                                \
    SAME(name, run, CEL_BYTES, cost_of_comparing),                                                 \
    SAME(name, run, CEL_TIMESTAMP, NULL),                                                          \
    SAME(name, run, CEL_DURATION, NULL)

#define LIST_OF_A CEL_LIST(CEL_A)
#define MAP_OF_A_TO_B CEL_MAP(CEL_A, CEL_B)

// Overloads with no function exist only for the type checker: the planner has special steps for
// those operators.
static const CelOverload overloads[] = {
    SAME("_==_", equal, CEL_A, cost_of_equal),
    SAME("_!=_", not_equal, CEL_A, cost_of_comparing),
    ORDERING("_<_", less),
    ORDERING("_<=_", at_most),
    ORDERING("_>_", greater),
    ORDERING("_>=_", at_least),
    {"@in", CEL_GLOBAL, {CEL_A, LIST_OF_A}, CEL_BOOL, is_in, cost_of_searching, FLAGS},
    {"@in", CEL_GLOBAL, {CEL_A, MAP_OF_A_TO_B}, CEL_BOOL, is_in, NULL, FLAGS},
    {"!_", CEL_GLOBAL, {CEL_BOOL}, CEL_BOOL, logical_not, NULL, FLAGS},
    {"_?_:_", CEL_GLOBAL, {CEL_BOOL, CEL_A, CEL_A}, CEL_A},
    {"_[_]", CEL_GLOBAL, {LIST_OF_A, CEL_INT}, CEL_A},
    {"_[_]", CEL_GLOBAL, {MAP_OF_A_TO_B, CEL_A}, CEL_B},
    {"_[_]", CEL_GLOBAL, {CEL_OPTIONAL(LIST_OF_A), CEL_INT}, CEL_OPTIONAL(CEL_A)},
    {"_[_]", CEL_GLOBAL, {CEL_OPTIONAL(MAP_OF_A_TO_B), CEL_A}, CEL_OPTIONAL(CEL_B)},
    {"_[?_]", CEL_GLOBAL, {LIST_OF_A, CEL_INT}, CEL_OPTIONAL(CEL_A)},
    {"_[?_]", CEL_GLOBAL, {CEL_OPTIONAL(LIST_OF_A), CEL_INT}, CEL_OPTIONAL(CEL_A)},
    {"_[?_]", CEL_GLOBAL, {MAP_OF_A_TO_B, CEL_A}, CEL_OPTIONAL(CEL_B)},
    {"_[?_]", CEL_GLOBAL, {CEL_OPTIONAL(MAP_OF_A_TO_B), CEL_A}, CEL_OPTIONAL(CEL_B)},
};
// clang-format on

const CelLibrary cel_operators_library = {
    .title = "Comparison and indexing",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};

// The operators + - * / % and the unary minus.
#include "cel/libraries.h"
#include "data/scalar/time_text.h"

Value cel_unsupported(CelEval *eval, const char *name, Value operand) {
    // These three types have methods. cel-go falls back to looking for a method, and the resulting
    // error omits the name.
    if (operand.kind == VALUE_STRING || operand.kind == VALUE_DURATION ||
        operand.kind == VALUE_TIMESTAMP)
        return cel_no_overload();
    return cel_error(eval, "no such overload: %s", name);
}

// Returns `result`, or an overflow error if `overflowed`.
static Value checked(bool overflowed, Value result) {
    if (!overflowed)
        return result;
    return cel_error_from(result.kind == VALUE_UINT ? STR("unsigned integer overflow")
                                                    : STR("integer overflow"));
}

// Applies a checked operation to two ints, uints or durations. `result` starts as a copy of the
// left operand, so it already has the right kind.
#define INTEGER_RESULT(operation, result, right)                                                   \
    ((result).kind == VALUE_UINT                                                                   \
         ? operation((result).uinteger, (right).uinteger, &(result).uinteger)                      \
         : operation((result).integer, (right).integer, &(result).integer))

static Value shift_timestamp(Value timestamp, int64_t nanoseconds) {
    int64_t nanos = timestamp.len + nanoseconds % NANOS_PER_SECOND + NANOS_PER_SECOND;
    int64_t seconds =
        timestamp.integer + nanoseconds / NANOS_PER_SECOND + nanos / NANOS_PER_SECOND - 1;
    if (seconds < CEL_FIRST_SECOND || seconds > CEL_LAST_SECOND)
        return cel_error_from(STR("timestamp overflow"));
    return cel_timestamp(seconds, (uint32_t)(nanos % NANOS_PER_SECOND), timestamp.extra);
}

static Value concatenate(CelEval *eval, Value a, Value b) {
    if (a.len == 0 || b.len == 0)
        return a.len ? a : b;
    size_t size = a.kind == VALUE_LIST ? sizeof(Value) : 1, len = (size_t)a.len + b.len;
    char *joined = len <= UINT32_MAX ? arena_alloc(eval->arena, len, size, size > 1 ? 8 : 1) : NULL;
    if (!joined)
        return cel_no_memory(eval);
    memcpy(joined, a.ptr, a.len * size);
    memcpy(joined + a.len * size, b.ptr, b.len * size);
    return (Value){a.kind, .len = (uint32_t)len, .ptr = joined};
}

Value cel_add(CelEval *eval, Value a, Value b) {
    if (a.kind == VALUE_TIMESTAMP && b.kind == VALUE_DURATION)
        return shift_timestamp(a, b.integer);
    if (a.kind == VALUE_DURATION && b.kind == VALUE_TIMESTAMP)
        return shift_timestamp(b, a.integer);
    bool joins = a.kind == VALUE_STRING || a.kind == VALUE_BYTES || a.kind == VALUE_LIST;
    if (!joins && !value_is_number(a) && a.kind != VALUE_DURATION)
        return cel_unsupported(eval, "_+_", a);
    if (a.kind != b.kind)
        return cel_no_overload();
    if (joins)
        return concatenate(eval, a, b);
    if (a.kind == VALUE_DOUBLE)
        return value_double(value_as_double(a) + value_as_double(b));
    bool overflowed = INTEGER_RESULT(__builtin_add_overflow, a, b);
    return checked(overflowed, a);
}

static Value add(CelEval *eval, const Value *args) {
    return cel_add(eval, args[0], args[1]);
}

static Value subtract_from_timestamp(Value a, Value b) {
    if (b.kind == VALUE_DURATION)
        return checked(b.integer == INT64_MIN, shift_timestamp(a, (int64_t)(0 - b.uinteger)));
    if (b.kind != VALUE_TIMESTAMP)
        return cel_no_overload();
    int64_t nanos;
    bool overflowed = __builtin_mul_overflow(a.integer - b.integer, NANOS_PER_SECOND, &nanos) ||
                      __builtin_add_overflow(nanos, (int64_t)a.len - b.len, &nanos);
    return checked(overflowed, cel_duration(nanos));
}

static Value subtract(CelEval *eval, const Value *args) {
    Value a = args[0], b = args[1];
    if (a.kind == VALUE_TIMESTAMP)
        return subtract_from_timestamp(a, b);
    if (!value_is_number(a) && a.kind != VALUE_DURATION)
        return cel_unsupported(eval, "_-_", a);
    if (a.kind != b.kind)
        return cel_no_overload();
    if (a.kind == VALUE_DOUBLE)
        return value_double(value_as_double(a) - value_as_double(b));
    bool overflowed = INTEGER_RESULT(__builtin_sub_overflow, a, b);
    return checked(overflowed, a);
}

static Value multiply(CelEval *eval, const Value *args) {
    Value a = args[0], b = args[1];
    if (!value_is_number(a))
        return cel_unsupported(eval, "_*_", a);
    if (a.kind != b.kind)
        return cel_no_overload();
    if (a.kind == VALUE_DOUBLE)
        return value_double(value_as_double(a) * value_as_double(b));
    bool overflowed = INTEGER_RESULT(__builtin_mul_overflow, a, b);
    return checked(overflowed, a);
}

static Value divide_integers(Value a, Value b, bool remainder) {
    if (a.kind != b.kind)
        return cel_no_overload();
    if (b.integer == 0)
        return cel_error_from(remainder ? STR("modulus by zero") : STR("division by zero"));
    if (a.kind == VALUE_UINT)
        return cel_uint(remainder ? a.uinteger % b.uinteger : a.uinteger / b.uinteger);
    if (a.integer == INT64_MIN && b.integer == -1)
        return checked(true, a);
    return value_int(remainder ? a.integer % b.integer : a.integer / b.integer);
}

static Value divide(CelEval *eval, const Value *args) {
    if (!value_is_number(args[0]))
        return cel_unsupported(eval, "_/_", args[0]);
    if (args[0].kind == VALUE_DOUBLE && args[1].kind == VALUE_DOUBLE)
        return value_double(value_as_double(args[0]) / value_as_double(args[1]));
    return divide_integers(args[0], args[1], false);
}

static Value modulo(CelEval *eval, const Value *args) {
    if (args[0].kind != VALUE_INT && args[0].kind != VALUE_UINT)
        return cel_unsupported(eval, "_%_", args[0]);
    return divide_integers(args[0], args[1], true);
}

static Value negate(CelEval *eval, const Value *args) {
    Value a = args[0];
    if (a.kind == VALUE_DOUBLE)
        return value_double(-value_as_double(a));
    if (a.kind != VALUE_INT && a.kind != VALUE_DURATION)
        return a.kind == VALUE_BOOL ? cel_no_overload() : cel_unsupported(eval, "-_", a);
    bool overflowed = __builtin_sub_overflow(0, a.integer, &a.integer);
    return checked(overflowed, a);
}

static uint64_t cost_of_joining(const Value *args, size_t count) {
    (void)count;
    return cel_cost_scale(cel_cost_size(args[0]) + cel_cost_size(args[1]), CEL_SCAN_FACTOR);
}

#define ROW(name, left, right, result, run, cost)                                                  \
    { name, CEL_GLOBAL, {left, right}, result, run, cost, CEL_UNGUARDED | CEL_COST_IF_UNAMBIGUOUS }
#define SAME(name, type, run) ROW(name, type, type, type, run, NULL)

// clang-format off
// If an operand's type is not inferred yet, as in `[][0] + x`, the first overload that fits decides
// that type. The overloads must therefore be in the API server's order.
static const CelOverload overloads[] = {
    ROW("_+_", CEL_BYTES, CEL_BYTES, CEL_BYTES, add, cost_of_joining),
    SAME("_+_", CEL_DOUBLE, add),
    SAME("_+_", CEL_DURATION, add),
    ROW("_+_", CEL_DURATION, CEL_TIMESTAMP, CEL_TIMESTAMP, add, NULL),
    ROW("_+_", CEL_TIMESTAMP, CEL_DURATION, CEL_TIMESTAMP, add, NULL),
    SAME("_+_", CEL_INT, add),
    ROW("_+_", CEL_LIST(CEL_A), CEL_LIST(CEL_A), CEL_LIST(CEL_A), add, NULL),
    ROW("_+_", CEL_STRING, CEL_STRING, CEL_STRING, add, cost_of_joining),
    SAME("_+_", CEL_UINT, add),
    SAME("_-_", CEL_DOUBLE, subtract),
    SAME("_-_", CEL_DURATION, subtract),
    SAME("_-_", CEL_INT, subtract),
    ROW("_-_", CEL_TIMESTAMP, CEL_DURATION, CEL_TIMESTAMP, subtract, NULL),
    ROW("_-_", CEL_TIMESTAMP, CEL_TIMESTAMP, CEL_DURATION, subtract, NULL),
    SAME("_-_", CEL_UINT, subtract),
    SAME("_*_", CEL_DOUBLE, multiply),
    SAME("_*_", CEL_INT, multiply),
    SAME("_*_", CEL_UINT, multiply),
    SAME("_/_", CEL_DOUBLE, divide),
    SAME("_/_", CEL_INT, divide),
    SAME("_/_", CEL_UINT, divide),
    SAME("_%_", CEL_INT, modulo),
    SAME("_%_", CEL_UINT, modulo),
    ROW("-_", CEL_DOUBLE, NULL, CEL_DOUBLE, negate, NULL),
    ROW("-_", CEL_INT, NULL, CEL_INT, negate, NULL),
};
// clang-format on

const CelLibrary cel_arithmetic_library = {
    .title = "Arithmetic",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};

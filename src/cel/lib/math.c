// cel/lib/math.c: cel-go's math extension, with Kyverno's second form of math.round. cel/macros.c
// turns more than two arguments of math.least and math.greatest into a list.
#include "cel/libraries.h"

#include <inttypes.h>
#include <math.h>

// The first of the smallest numbers if `direction` is -1, and of the largest if it is 1.
static Value extreme(CelEval *eval, const char *name, const Value *args, int direction) {
    Value numbers =
        args[0].kind == VALUE_LIST ? args[0] : value_list(args, value_exists(args[1]) ? 2 : 1);
    if (numbers.len == 0)
        return cel_error(eval, "%s(list) argument must not be empty", name);
    Value best = numbers.items[0];
    for (size_t i = 1; i < numbers.len; i++) {
        if (!value_is_number(numbers.items[i]))
            return cel_error(eval, "no such overload: %s", name);
        Value order = cel_compare(numbers.items[i], best);
        if (cel_is_error(order))
            return order;
        if (order.integer == direction)
            best = numbers.items[i];
    }
    return best;
}

static Value least(CelEval *eval, const Value *args) {
    return extreme(eval, "math.@min", args, -1);
}

static Value greatest(CelEval *eval, const Value *args) {
    return extreme(eval, "math.@max", args, 1);
}

static uint64_t extreme_cost(const Value *args, size_t count) {
    (void)count;
    return 1 + value_item_count(args[0]);
}

// Defines a function of one number, `x`, as a double.
#define OF_DOUBLE(name, result)                                                                    \
    static Value name(CelEval *eval, const Value *args) {                                          \
        (void)eval;                                                                                \
        double x = args[0].kind == VALUE_DOUBLE ? value_as_double(args[0])                         \
                   : args[0].kind == VALUE_INT  ? (double)args[0].integer                          \
                                                : (double)args[0].uinteger;                         \
        return (result);                                                                           \
    }

OF_DOUBLE(round_up, value_double(ceil(x)))
OF_DOUBLE(round_down, value_double(floor(x)))
OF_DOUBLE(round_to_nearest, value_double(round(x)))
OF_DOUBLE(round_to_zero, value_double(trunc(x)))
OF_DOUBLE(square_root, value_double(sqrt(x)))
OF_DOUBLE(is_infinite, value_bool(isinf(x)))
OF_DOUBLE(is_nan, value_bool(isnan(x)))
OF_DOUBLE(is_finite, value_bool(isfinite(x)))

static Value round_to_places(CelEval *eval, const Value *args) {
    (void)eval;
    double scale = pow(10, (double)args[1].integer);
    return value_double(round(value_as_double(args[0]) * scale) / scale);
}

static Value absolute(CelEval *eval, const Value *args) {
    (void)eval;
    if (args[0].kind == VALUE_DOUBLE)
        return value_double(fabs(value_as_double(args[0])));
    if (args[0].kind == VALUE_UINT || args[0].integer >= 0)
        return args[0];
    return args[0].integer == INT64_MIN ? cel_error_from(STR("integer overflow"))
                                        : value_int(-args[0].integer);
}

static Value sign(CelEval *eval, const Value *args) {
    (void)eval;
    if (args[0].kind == VALUE_UINT)
        return cel_uint(args[0].uinteger > 0);
    if (args[0].kind == VALUE_INT)
        return value_int(ORDER(args[0].integer, 0));
    double number = value_as_double(args[0]);
    return isnan(number) ? args[0] : value_double(ORDER(number, 0));
}

// An int or a uint, as `model` is, that has these bits.
static Value with_bits(Value model, uint64_t bits) {
    return (Value){.kind = model.kind, .uinteger = bits};
}

static Value bit_and(CelEval *eval, const Value *args) {
    (void)eval;
    return with_bits(args[0], args[0].uinteger & args[1].uinteger);
}

static Value bit_or(CelEval *eval, const Value *args) {
    (void)eval;
    return with_bits(args[0], args[0].uinteger | args[1].uinteger);
}

static Value bit_xor(CelEval *eval, const Value *args) {
    (void)eval;
    return with_bits(args[0], args[0].uinteger ^ args[1].uinteger);
}

static Value bit_not(CelEval *eval, const Value *args) {
    (void)eval;
    return with_bits(args[0], ~args[0].uinteger);
}

static Value shift(CelEval *eval, const Value *args, bool is_left) {
    uint64_t bits = args[0].uinteger;
    int64_t offset = args[1].integer;
    if (offset < 0)
        return cel_error(eval, "math.bitShift%s() negative offset: %" PRId64,
                         is_left ? "Left" : "Right", offset);
    return with_bits(args[0], offset >= 64 ? 0 : is_left ? bits << offset : bits >> offset);
}

static Value shift_left(CelEval *eval, const Value *args) {
    return shift(eval, args, true);
}

static Value shift_right(CelEval *eval, const Value *args) {
    return shift(eval, args, false);
}

// clang-format off
// In each of these, the remaining macro arguments go to the first overload.
#define EXTREME(name, run, ...) \
    {name, CEL_GLOBAL, {CEL_INT, CEL_INT}, CEL_INT, run, __VA_ARGS__}, \
    {name, CEL_GLOBAL, {CEL_LIST(CEL_INT)}, CEL_INT, run, extreme_cost}, \
    {name, CEL_GLOBAL, {CEL_INT}, CEL_INT, run, NULL, CEL_HIDDEN}, \
    {name, CEL_GLOBAL, {CEL_INT, CEL_UINT}, CEL_DYN, run, NULL, CEL_HIDDEN}, \
    {name, CEL_GLOBAL, {CEL_INT, CEL_DOUBLE}, CEL_DYN, run, NULL, CEL_HIDDEN}, \
    EXTREME_OF(name, run, CEL_UINT, CEL_DOUBLE), EXTREME_OF(name, run, CEL_DOUBLE, CEL_UINT)
#define EXTREME_OF(name, run, T, OTHER) \
    {name, CEL_GLOBAL, {T, T}, T, run, NULL, CEL_HIDDEN}, \
    {name, CEL_GLOBAL, {CEL_LIST(T)}, T, run, extreme_cost, CEL_HIDDEN}, \
    {name, CEL_GLOBAL, {T}, T, run, NULL, CEL_HIDDEN}, \
    {name, CEL_GLOBAL, {T, CEL_INT}, CEL_DYN, run, NULL, CEL_HIDDEN}, \
    {name, CEL_GLOBAL, {T, OTHER}, CEL_DYN, run, NULL, CEL_HIDDEN}
#define SIGNED(name, run, ...) \
    {name, CEL_GLOBAL, {CEL_INT}, CEL_INT, run, __VA_ARGS__}, \
    {name, CEL_GLOBAL, {CEL_UINT}, CEL_UINT, run}, {name, CEL_GLOBAL, {CEL_DOUBLE}, CEL_DOUBLE, run}
#define BITWISE(name, run, FOR_UINT, ...) \
    {name, CEL_GLOBAL, {CEL_INT, CEL_INT}, CEL_INT, run, __VA_ARGS__}, \
    {name, CEL_GLOBAL, {CEL_UINT, FOR_UINT}, CEL_UINT, run}

static const CelOverload overloads[] = {
    EXTREME("math.least", least,
     .doc = "The smallest of one or more numbers, or of a list that is not empty. It takes uints "
            "and doubles too, and two arguments may differ in type.",
     .example = "math.least(3, 1, 2) == 1 && math.least(2, 0.5) == 0.5"),
    EXTREME("math.greatest", greatest,
     .doc = "Like `math.least`, for the largest.", .example = "math.greatest([3, 1, 2]) == 3"),
    {"math.ceil", CEL_GLOBAL, {CEL_DOUBLE}, CEL_DOUBLE, round_up,
     .doc = "Rounds up.", .example = "math.ceil(1.2) == 2.0"},
    {"math.floor", CEL_GLOBAL, {CEL_DOUBLE}, CEL_DOUBLE, round_down,
     .doc = "Rounds down.", .example = "math.floor(-1.2) == -2.0"},
    {"math.round", CEL_GLOBAL, {CEL_DOUBLE}, CEL_DOUBLE, round_to_nearest,
     .doc = "Rounds to a whole number, or to that many decimal places, which may be negative. "
            "Halves go away from zero.",
     .example = "math.round(-1.5) == -2.0 && math.round(3.14159, 2) == 3.14"},
    {"math.round", CEL_GLOBAL, {CEL_DOUBLE, CEL_INT}, CEL_DOUBLE, round_to_places},
    {"math.trunc", CEL_GLOBAL, {CEL_DOUBLE}, CEL_DOUBLE, round_to_zero,
     .doc = "Rounds towards zero.", .example = "math.trunc(-1.7) == -1.0"},
    SIGNED("math.abs", absolute,
     .doc = "The absolute value; an error for the smallest int.", .example = "math.abs(-2) == 2"),
    SIGNED("math.sign", sign,
     .doc = "-1, 0 or 1, in the type of the argument.", .example = "math.sign(-2.5) == -1.0"),
    {"math.sqrt", CEL_GLOBAL, {CEL_DOUBLE}, CEL_DOUBLE, square_root,
     .doc = "The square root; NaN for a negative number.", .example = "math.sqrt(81) == 9.0"},
    {"math.sqrt", CEL_GLOBAL, {CEL_INT}, CEL_DOUBLE, square_root},
    {"math.sqrt", CEL_GLOBAL, {CEL_UINT}, CEL_DOUBLE, square_root},
    {"math.isInf", CEL_GLOBAL, {CEL_DOUBLE}, CEL_BOOL, is_infinite,
     .doc = "Whether the number is infinite.", .example = "math.isInf(1.0 / 0.0)"},
    {"math.isNaN", CEL_GLOBAL, {CEL_DOUBLE}, CEL_BOOL, is_nan,
     .doc = "Whether the number is NaN.", .example = "math.isNaN(0.0 / 0.0)"},
    {"math.isFinite", CEL_GLOBAL, {CEL_DOUBLE}, CEL_BOOL, is_finite,
     .doc = "Whether the number is neither infinite nor NaN.", .example = "math.isFinite(1.2)"},
    BITWISE("math.bitAnd", bit_and, CEL_UINT,
     .doc = "The bits that are set in both.", .example = "math.bitAnd(420, 7) == 4"),
    BITWISE("math.bitOr", bit_or, CEL_UINT,
     .doc = "The bits that are set in either.", .example = "math.bitOr(1, 2) == 3"),
    BITWISE("math.bitXor", bit_xor, CEL_UINT,
     .doc = "The bits that are set in only one.", .example = "math.bitXor(3, 5) == 6"),
    {"math.bitNot", CEL_GLOBAL, {CEL_INT}, CEL_INT, bit_not,
     .doc = "Inverts each bit.", .example = "math.bitNot(1) == -2"},
    {"math.bitNot", CEL_GLOBAL, {CEL_UINT}, CEL_UINT, bit_not},
    BITWISE("math.bitShiftLeft", shift_left, CEL_INT,
     .doc = "Shifts left. A shift of 64 or more gives 0, and a negative one is an error.",
     .example = "math.bitShiftLeft(1, 10) == 1024"),
    BITWISE("math.bitShiftRight", shift_right, CEL_INT,
     .doc = "Shifts right, and fills with zeros even if the number is negative.",
     .example = "math.bitShiftRight(1024, 2) == 256"),
};
// clang-format on

const CelLibrary cel_math_library = {
    .title = "Mathematics",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};

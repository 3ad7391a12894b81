// cel/lib/quantity.c: Kubernetes' quantity library.
#include "data/scalar/quantity.h"
#include "cel/lib/opaque.h"
#include "cel/libraries.h"

typedef struct {
    const CelType *type;
    Quantity quantity;
    bool computed; // the result of add or sub
} QuantityValue;

static const Quantity *quantity_of(Value value) {
    return &((const QuantityValue *)value.ptr)->quantity;
}

static int compare(const Value *args) {
    return quantity_compare(quantity_of(args[0]), quantity_of(args[1]));
}

static Value equal(CelEval *eval, Value self, Value other) {
    (void)eval;
    // The API server rejects the result of add or sub as the right operand.
    const QuantityValue *right = cel_opaque_as(other, cel_type_of(self));
    if (!right || right->computed)
        return cel_no_overload();
    return value_bool(compare((Value[]){self, other}) == 0);
}

static void write_quantity(Buf *out, Value self) {
    quantity_write(out, quantity_of(self));
}

static const CelType quantity_type = {
    CEL_KIND_STRUCT,         "kubernetes.Quantity",     .equal = equal,
    .write = write_quantity, .go_name = "cel.Quantity", .go_wrapped = "*resource.Quantity"};

static Value to_quantity(CelEval *eval, const Value *args) {
    QuantityValue amount = {&quantity_type};
    const char *problem = quantity_parse(eval->arena, value_str(args[0]), &amount.quantity);
    if (problem)
        return cel_error_from(str_from(problem));
    return cel_opaque_copy(eval->arena, &amount, sizeof amount);
}

static Value is_quantity(CelEval *eval, const Value *args) {
    Quantity quantity;
    return value_bool(!quantity_parse(eval->arena, value_str(args[0]), &quantity));
}

static Value sign(CelEval *eval, const Value *args) {
    (void)eval;
    return value_int(quantity_sign(quantity_of(args[0])));
}

static Value is_greater_than(CelEval *eval, const Value *args) {
    (void)eval;
    return value_bool(compare(args) > 0);
}

static Value is_less_than(CelEval *eval, const Value *args) {
    (void)eval;
    return value_bool(compare(args) < 0);
}

static Value compare_to(CelEval *eval, const Value *args) {
    (void)eval;
    return value_int(compare(args));
}

static Value combine(CelEval *eval, const Value *args,
                     bool (*operation)(Arena *, const Quantity *, const Quantity *, Quantity *)) {
    Quantity other =
        args[1].kind == VALUE_INT ? quantity_from_int(args[1].integer) : *quantity_of(args[1]);
    QuantityValue result = {&quantity_type, .computed = true};
    if (!operation(eval->arena, quantity_of(args[0]), &other, &result.quantity))
        return cel_error(eval, "quantity would have more than %d digits", QUANTITY_MAX_DIGITS);
    return cel_opaque_copy(eval->arena, &result, sizeof result);
}

static Value add(CelEval *eval, const Value *args) {
    return combine(eval, args, quantity_add);
}

static Value sub(CelEval *eval, const Value *args) {
    return combine(eval, args, quantity_subtract);
}

static Value as_integer(CelEval *eval, const Value *args) {
    (void)eval;
    int64_t number;
    if (!quantity_to_int(quantity_of(args[0]), &number))
        return cel_error_from(STR("cannot convert value to integer"));
    return value_int(number);
}

static Value is_integer(CelEval *eval, const Value *args) {
    return value_bool(!cel_is_error(as_integer(eval, args)));
}

static Value as_approximate_float(CelEval *eval, const Value *args) {
    (void)eval;
    return value_double(quantity_to_double(quantity_of(args[0])));
}

#define QUANTITY (&quantity_type)

// clang-format off
static const CelOverload overloads[] = {
    {"quantity", CEL_GLOBAL, {CEL_STRING}, QUANTITY, to_quantity, cel_cost_scan, .since = 28,
     .doc = "Parses a quantity.",
     .example = "quantity('500m') == quantity('0.5')"},
    {"isQuantity", CEL_GLOBAL, {CEL_STRING}, CEL_BOOL, is_quantity, cel_cost_scan, .since = 28,
     .doc = "Whether the string is a quantity.",
     .example = "isQuantity('1.5Gi') && !isQuantity('1GB')"},
    {"sign", CEL_GLOBAL, {QUANTITY}, CEL_INT, sign, .since = 28,
     .doc = "-1 for a negative quantity, 0 for zero, and 1 for a positive quantity.",
     .example = "sign(quantity('-1m')) == -1"},
    {"isGreaterThan", CEL_METHOD, {QUANTITY, QUANTITY}, CEL_BOOL, is_greater_than, .since = 28,
     .doc = "Whether the quantity is greater than the argument.",
     .example = "quantity('1Gi').isGreaterThan(quantity('1G'))"},
    {"isLessThan", CEL_METHOD, {QUANTITY, QUANTITY}, CEL_BOOL, is_less_than, .since = 28,
     .doc = "Whether the quantity is less than the argument.",
     .example = "quantity('250m').isLessThan(quantity('1'))"},
    {"compareTo", CEL_METHOD, {QUANTITY, QUANTITY}, CEL_INT, compare_to, .since = 28,
     .doc = "-1, 0 or 1 if the quantity is less than, equal to or greater than the argument.",
     .example = "quantity('1024Mi').compareTo(quantity('1Gi')) == 0"},
    {"add", CEL_METHOD, {QUANTITY, QUANTITY}, QUANTITY, add, .since = 28,
     .doc = "The exact sum. Put the result on the left of `==`: as in the API server, it is an "
            "error on the right.",
     .example = "quantity('500m').add(1) == quantity('1500m')"},
    {"add", CEL_METHOD, {QUANTITY, CEL_INT}, QUANTITY, add, .since = 28},
    {"sub", CEL_METHOD, {QUANTITY, QUANTITY}, QUANTITY, sub, .since = 28,
     .doc = "The exact difference. As with `add`, put the result on the left of `==`.",
     .example = "quantity('1Gi').sub(quantity('512Mi')) == quantity('512Mi')"},
    {"sub", CEL_METHOD, {QUANTITY, CEL_INT}, QUANTITY, sub, .since = 28},
    {"isInteger", CEL_METHOD, {QUANTITY}, CEL_BOOL, is_integer, .since = 28,
     .doc = "Whether `asInteger` succeeds. That depends on how the quantity is written: it fails "
            "for `1000m`, `1.5Gi` and `100Ti`.",
     .example = "quantity('1.5k').isInteger() && !quantity('1000m').isInteger()"},
    {"asInteger", CEL_METHOD, {QUANTITY}, CEL_INT, as_integer, .since = 28,
     .doc = "The quantity as an int, or an error if `isInteger` is false.",
     .example = "quantity('2Ki').asInteger() == 2048"},
    {"asApproximateFloat", CEL_METHOD, {QUANTITY}, CEL_DOUBLE, as_approximate_float, .since = 28,
     .doc = "The quantity as a double, which may lose precision.",
     .example = "quantity('500m').asApproximateFloat() == 0.5"},
};
// clang-format on

const CelLibrary cel_quantity_library = {
    .title = "Quantities",
    .intro = "Resource quantities such as `500m` and `1.5Gi`. They can be compared with `==`, but "
             "not with `<`: use `isLessThan` or `compareTo`.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};

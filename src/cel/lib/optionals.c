// Optional values. The `?` syntax and the macros optMap and optFlatMap are implemented in the
// parser and the evaluator.
#include "cel/lib/mutation.h"
#include "cel/libraries.h"
#include "cel/origin.h"
#include "data/build.h"

static Value of(CelEval *eval, const Value *args) {
    return cel_some(eval, args[0]);
}

static Value none(CelEval *eval, const Value *args) {
    (void)eval;
    (void)args;
    return cel_none();
}

static bool is_zero(Value value) {
    switch (value.kind) {
    case VALUE_NULL:
        return true;
    case VALUE_BOOL:
        return !value.boolean;
    case VALUE_INT:
    case VALUE_UINT:
    case VALUE_DURATION:
        return value.integer == 0;
    case VALUE_DOUBLE:
        return value_as_double(value) == 0;
    case VALUE_TIMESTAMP:
        return value.integer == CEL_FIRST_SECOND && value.len == 0; // Go's zero time.Time
    case VALUE_OPAQUE:
        return cel_as_struct(value) && cel_as_struct(value)->fields.len == 0;
    case VALUE_TYPE:
    case VALUE_OPTIONAL:
        return false;
    default:
        return value.len == 0;
    }
}

static Value of_non_zero(CelEval *eval, const Value *args) {
    return is_zero(args[0]) ? cel_none() : cel_some(eval, args[0]);
}

static Value has_value(CelEval *eval, const Value *args) {
    (void)eval;
    return value_bool(args[0].items);
}

static Value held_value(CelEval *eval, const Value *args) {
    (void)eval;
    return args[0].items ? *args[0].items : cel_error_from(STR("optional.none() dereference"));
}

static Value first(CelEval *eval, const Value *args) {
    return args[0].len ? cel_some(eval, args[0].items[0]) : cel_none();
}

static Value last(CelEval *eval, const Value *args) {
    return args[0].len ? cel_some(eval, args[0].items[args[0].len - 1]) : cel_none();
}

static Value unwrap(CelEval *eval, const Value *args) {
    ListBuilder present = {.arena = eval->arena};
    for (size_t i = 0; i < args[0].len; i++) {
        Value item = args[0].items[i];
        if (item.kind != VALUE_OPTIONAL)
            return cel_error(eval, "value %.*s is not optional",
                             STR_ARG(cel_go_text(eval->arena, item)));
        list_add(&present, cel_optional_value(item));
    }
    return cel_with_origin(list_finish(&present), CEL_BUILT);
}

#define MAYBE_A CEL_OPTIONAL(CEL_A)

// clang-format off
static const CelOverload overloads[] = {
    {"optional.of", CEL_GLOBAL, {CEL_A}, MAYBE_A, of, .since = 28,
     .doc = "An optional that holds the value.", .example = "optional.of(1).hasValue()"},
    {"optional.ofNonZeroValue", CEL_GLOBAL, {CEL_A}, MAYBE_A, of_non_zero, .since = 28,
     .doc = "Like `optional.of`, but gives none for null, false, zero and any empty value.",
     .example = "!optional.ofNonZeroValue('').hasValue()"},
    {"optional.none", CEL_GLOBAL, {0}, MAYBE_A, none, .since = 28,
     .doc = "The optional that holds nothing.", .example = "{'a': 1}.?b == optional.none()"},
    {"hasValue", CEL_METHOD, {MAYBE_A}, CEL_BOOL, has_value, .since = 28,
     .doc = "Whether the optional holds a value.", .example = "{'a': 1}.?a.hasValue()"},
    {"value", CEL_METHOD, {MAYBE_A}, CEL_A, held_value, .since = 28,
     .doc = "The value that the optional holds; an error for none.",
     .example = "[7][?0].value() == 7"},
    // `or` and `orValue` have no function, because the evaluator runs their argument only if it is
    // needed.
    {"or", CEL_METHOD, {MAYBE_A, MAYBE_A}, MAYBE_A, .since = 28,
     .doc = "This optional if it holds a value, else the other.",
     .example = "{'a': 1}.?b.or({'a': 1}.?a) == optional.of(1)"},
    {"orValue", CEL_METHOD, {MAYBE_A, CEL_A}, CEL_A, .since = 28,
     .doc = "The value that the optional holds, or else the argument. A field that is null counts "
            "as a value.",
     .example = "{'a': 1}.?b.orValue(2) == 2"},
    {"first", CEL_METHOD, {CEL_LIST(CEL_A)}, MAYBE_A, first, .since = 33,
     .doc = "The first item, or none.", .example = "[1, 2].first() == optional.of(1)"},
    {"last", CEL_METHOD, {CEL_LIST(CEL_A)}, MAYBE_A, last, .since = 33,
     .doc = "The last item, or none.", .example = "[1, 2].last() == optional.of(2)"},
    {"optional.unwrap", CEL_GLOBAL, {CEL_LIST(MAYBE_A)}, CEL_LIST(CEL_A), unwrap, .since = 33,
     .doc = "The values that a list of optionals holds.",
     .example = "optional.unwrap([optional.of(1), optional.none()]) == [1]"},
    {"unwrapOpt", CEL_METHOD, {CEL_LIST(MAYBE_A)}, CEL_LIST(CEL_A), unwrap, .since = 33,
     .doc = "`optional.unwrap` as a method.",
     .example = "[optional.of(1), optional.none()].unwrapOpt() == [1]"},
};
// clang-format on

static const CelType *const named_types[] = {&cel_type_optional, NULL};

const CelLibrary cel_optionals_library = {
    .title = "Optionals",
    .intro =
        "`x.?f` and `x[?i]` give none instead of an error, and so does every later step of the "
        "chain. `[?o]`, `{?k: o}` and `Object{?f: o}` include an entry only if `o` holds a value.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .named_types = named_types,
};

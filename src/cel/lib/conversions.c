// int(), uint(), double(), bool(), string(), bytes(), dyn() and type().
#include "base/number.h"
#include "base/utf8.h"
#include "cel/libraries.h"
#include "data/scalar/time_text.h"

static Value unreadable(CelEval *eval, const char *type) {
    return cel_error(eval, "type conversion error from 'string' to '%s'", type);
}

static Value unchanged(CelEval *eval, const Value *args) {
    (void)eval;
    return args[0];
}

static Value to_int(CelEval *eval, const Value *args) {
    Value overflow = cel_error_from(STR("integer overflow"));
    int64_t integer;
    switch (args[0].kind) {
    case VALUE_DOUBLE: {
        double number = value_as_double(args[0]);
        return number > -0x1p63 && number < 0x1p63 ? value_int((int64_t)number) : overflow;
    }
    case VALUE_UINT:
        return args[0].uinteger <= INT64_MAX ? value_int(args[0].integer) : overflow;
    case VALUE_STRING:
        return number_parse_int(value_str(args[0]), 10, &integer) ? value_int(integer)
                                                                  : unreadable(eval, "int");
    default:
        return value_int(args[0].integer);
    }
}

static Value to_uint(CelEval *eval, const Value *args) {
    Value overflow = cel_error_from(STR("unsigned integer overflow"));
    uint64_t integer;
    if (args[0].kind == VALUE_INT)
        return args[0].integer >= 0 ? cel_uint(args[0].uinteger) : overflow;
    if (args[0].kind == VALUE_STRING)
        return number_parse_uint(value_str(args[0]), 10, &integer) ? cel_uint(integer)
                                                                   : unreadable(eval, "uint");
    double number = value_as_double(args[0]);
    return number >= 0 && number < 0x1p64 ? cel_uint((uint64_t)number) : overflow;
}

static Value to_double(CelEval *eval, const Value *args) {
    double number;
    if (args[0].kind == VALUE_STRING)
        return number_parse_double(value_str(args[0]), &number) ? value_double(number)
                                                                : unreadable(eval, "double");
    return value_double(args[0].kind == VALUE_INT ? (double)args[0].integer
                                                  : (double)args[0].uinteger);
}

static Value to_bool(CelEval *eval, const Value *args) {
    static const char *const words[][2] = {{"false", "true"}, {"False", "True"}, {"FALSE", "TRUE"},
                                           {"f", "t"},        {"F", "T"},        {"0", "1"}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        for (size_t truth = 0; truth < 2; truth++)
            if (str_is(value_str(args[0]), words[i][truth]))
                return value_bool(truth);
    return unreadable(eval, "bool");
}

static void add_seconds(Buf *out, int64_t nanoseconds) {
    int64_t whole = nanoseconds / NANOS_PER_SECOND, rest = nanoseconds % NANOS_PER_SECOND;
    number_add_double_plain(out, (double)whole + (double)rest / NANOS_PER_SECOND);
    buf_add_char(out, 's');
}

Value cel_to_string(CelEval *eval, Value value) {
    Buf text = buf_in(eval->arena);
    switch (value.kind) {
    case VALUE_STRING:
        return value;
    case VALUE_BYTES:
        return utf8_valid(value_str(value))
                   ? value_string(value_str(value))
                   : cel_error_from(STR("invalid UTF-8 in bytes, cannot convert to string"));
    case VALUE_BOOL:
    case VALUE_INT:
    case VALUE_UINT:
        return value_string(cel_go_text(eval->arena, value));
    case VALUE_DOUBLE:
        number_add_double_g(&text, value_as_double(value));
        break;
    case VALUE_DURATION:
        add_seconds(&text, value.integer);
        break;
    case VALUE_TIMESTAMP:
        time_text_add_rfc3339(&text, value.integer, value.len, value.extra);
        break;
    default:
        return cel_no_overload_for(eval, "string", &value, 1);
    }
    return value_string(buf_str(&text));
}

static Value to_string(CelEval *eval, const Value *args) {
    return cel_to_string(eval, args[0]);
}

static Value to_bytes(CelEval *eval, const Value *args) {
    (void)eval;
    return cel_bytes(value_str(args[0]));
}

static Value to_type(CelEval *eval, const Value *args) {
    (void)eval;
    return cel_type_value(cel_type_of(args[0]));
}

#define FROM(name, from, to, run) name, CEL_GLOBAL, {from}, to, run, .flags = CEL_FOLDS
#define SCANNING(name, from, to, run)                                                              \
    name, CEL_GLOBAL, {from}, to, run, cel_cost_scan, CEL_FOLDS | CEL_COST_IF_UNAMBIGUOUS

// clang-format off
static const CelOverload overloads[] = {
    {FROM("bool", CEL_BOOL, CEL_BOOL, unchanged),
     .doc = "Parses `true`, `True`, `TRUE`, `t`, `T` or `1`, and the matching spellings of false.",
     .example = "bool('True')"},
    {FROM("bool", CEL_STRING, CEL_BOOL, to_bool)},
    {FROM("bytes", CEL_BYTES, CEL_BYTES, unchanged),
     .doc = "The UTF-8 encoding of a string.", .example = "bytes('é') == b'\\xc3\\xa9'"},
    {SCANNING("bytes", CEL_STRING, CEL_BYTES, to_bytes)},
    {FROM("double", CEL_DOUBLE, CEL_DOUBLE, unchanged),
     .doc = "Converts a number, or parses a string, to the nearest double.",
     .example = "double('1e3') == 1000.0"},
    {FROM("double", CEL_INT, CEL_DOUBLE, to_double)},
    {FROM("double", CEL_STRING, CEL_DOUBLE, to_double)},
    {FROM("double", CEL_UINT, CEL_DOUBLE, to_double)},
    {FROM("dyn", CEL_A, CEL_DYN, unchanged),
     .doc = "The same value, with its type hidden from the checker.",
     .example = "[dyn(1), dyn('a')].size() == 2"},
    {FROM("int", CEL_INT, CEL_INT, unchanged),
     .doc = "Drops the fraction of a double, or reads decimal text. A duration gives nanoseconds, "
            "and a timestamp Unix seconds.",
     .example = "int('42') == 42 && int(-2.9) == -2"},
    {FROM("int", CEL_DOUBLE, CEL_INT, to_int)},
    {FROM("int", CEL_DURATION, CEL_INT, to_int)},
    {FROM("int", CEL_STRING, CEL_INT, to_int)},
    {FROM("int", CEL_TIMESTAMP, CEL_INT, to_int)},
    {FROM("int", CEL_UINT, CEL_INT, to_int)},
    {FROM("string", CEL_STRING, CEL_STRING, unchanged),
     .doc = "The value as text. Bytes must be UTF-8, and a duration is given in seconds.",
     .example = "string(1.5) + string(duration('1m')) == '1.560s'"},
    {FROM("string", CEL_BOOL, CEL_STRING, to_string)},
    {SCANNING("string", CEL_BYTES, CEL_STRING, to_string)},
    {FROM("string", CEL_DOUBLE, CEL_STRING, to_string)},
    {FROM("string", CEL_DURATION, CEL_STRING, to_string)},
    {FROM("string", CEL_INT, CEL_STRING, to_string)},
    {FROM("string", CEL_TIMESTAMP, CEL_STRING, to_string)},
    {FROM("string", CEL_UINT, CEL_STRING, to_string)},
    {FROM("type", CEL_A, (&(const CelType){CEL_KIND_TYPE, "type", {CEL_A}}), to_type),
     .doc = "The type of a value, to compare with `int`, `string`, `list`, `map`, `null_type` and "
            "the like.",
     .example = "type(dyn('a')) == string"},
    {FROM("uint", CEL_UINT, CEL_UINT, unchanged),
     .doc = "Like `int`, but for numbers that are not negative.",
     .example = "uint('7') == 7u"},
    {FROM("uint", CEL_DOUBLE, CEL_UINT, to_uint)},
    {FROM("uint", CEL_INT, CEL_UINT, to_uint)},
    {FROM("uint", CEL_STRING, CEL_UINT, to_uint)},
};

static const CelType *const named_types[] = {
    CEL_BOOL, CEL_BYTES, CEL_DOUBLE, CEL_DURATION, CEL_INT, CEL_NULL, CEL_STRING, CEL_TIMESTAMP,
    CEL_UINT, &cel_type_list, &cel_type_map, &cel_type_type, NULL,
};
// clang-format on

const CelLibrary cel_conversions_library = {
    .title = "Conversions",
    .intro = "A conversion of a constant is evaluated when the policy is loaded. If the conversion "
             "fails, the policy is rejected.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .named_types = named_types,
};

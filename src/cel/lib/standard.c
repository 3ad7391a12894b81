// size() and the plain substring tests.
#include "cel/libraries.h"

static Value size(CelEval *eval, const Value *args) {
    ValueKind kind = args[0].kind;
    if (kind != VALUE_STRING && kind != VALUE_BYTES && kind != VALUE_LIST && kind != VALUE_MAP)
        return cel_unsupported(eval, "size", args[0]);
    return value_int((int64_t)cel_cost_size(args[0]));
}

static Value test_strings(const Value *args, bool (*test)(Str, Str)) {
    if (args[0].kind != VALUE_STRING || args[1].kind != VALUE_STRING)
        return cel_no_overload();
    return value_bool(test(value_str(args[0]), value_str(args[1])));
}

static Value contains(CelEval *eval, const Value *args) {
    (void)eval;
    return test_strings(args, str_contains);
}

static Value starts_with(CelEval *eval, const Value *args) {
    (void)eval;
    return test_strings(args, str_has_prefix);
}

static Value ends_with(CelEval *eval, const Value *args) {
    (void)eval;
    return test_strings(args, str_has_suffix);
}

static bool is_empty_string(Value value) {
    return value.kind == VALUE_STRING && value.len == 0;
}

static uint64_t cost_of_contains(const Value *args, size_t count) {
    // If either string is empty the call costs nothing, so avoid the work of measuring the other
    // string.
    if (is_empty_string(args[0]) || is_empty_string(args[1]))
        return 0;
    return cel_cost_product(cel_cost_scan(args, count), cel_cost_scan(args + 1, 1));
}

#define SIZE(style, type) "size", style, {type}, CEL_INT, size, .flags = CEL_UNGUARDED
#define TEST(name, run, cost)                                                                      \
    name, CEL_METHOD, {CEL_STRING, CEL_STRING}, CEL_BOOL, run, cost, CEL_UNGUARDED

// clang-format off
static const CelOverload overloads[] = {
    {SIZE(CEL_GLOBAL, CEL_BYTES),
     .doc = "The code points of a string, or the length of bytes, a list or a map.",
     .example = "size('héllo') == 5 && [1, 2].size() == 2"},
    {SIZE(CEL_METHOD, CEL_BYTES)},
    {SIZE(CEL_GLOBAL, CEL_LIST(CEL_A))},
    {SIZE(CEL_METHOD, CEL_LIST(CEL_A))},
    {SIZE(CEL_GLOBAL, CEL_MAP(CEL_A, CEL_B))},
    {SIZE(CEL_METHOD, CEL_MAP(CEL_A, CEL_B))},
    {SIZE(CEL_GLOBAL, CEL_STRING)},
    {SIZE(CEL_METHOD, CEL_STRING)},
    {TEST("contains", contains, cost_of_contains),
     .doc = "Whether the text occurs in the string.", .example = "'nginx:1.27'.contains(':')"},
    {TEST("startsWith", starts_with, cel_cost_scan),
     .doc = "Whether the string begins with the text.",
     .example = "'kube-system'.startsWith('kube-')"},
    {TEST("endsWith", ends_with, cel_cost_scan),
     .doc = "Whether the string ends with the text.",
     .example = "'nginx:latest'.endsWith(':latest')"},
};
// clang-format on

const CelLibrary cel_standard_library = {
    .title = "Size and substrings",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};

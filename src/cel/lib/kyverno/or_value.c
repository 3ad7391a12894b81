// Kyverno's orValue, which replaces the one of the optionals library. It is an ordinary function,
// so both arguments are evaluated, and an error in either is the result.
#include "cel/libraries.h"

static Value or_value(CelEval *eval, const Value *args) {
    (void)eval;
    if (args[0].kind != VALUE_OPTIONAL)
        return args[0];
    return args[0].items ? *args[0].items : args[1];
}

// clang-format off
static const CelOverload overloads[] = {
    {"orValue", CEL_METHOD, {CEL_DYN, CEL_DYN}, CEL_DYN, or_value, .flags = CEL_OVERRIDES,
     .doc = "The value that an optional holds, or else the argument. Any other receiver comes "
            "back as it is. A missing field is still an error unless it is read with `.?`, and "
            "the argument is evaluated even if it is not needed.",
     .example = "{'a': 1}.?b.orValue('none') == 'none' && [1].orValue([]) == [1]"},
};
// clang-format on

const CelLibrary cel_kyverno_or_value_library = {
    .title = "Defaults",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};

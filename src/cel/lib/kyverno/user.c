// Kyverno's function for the user name of a ServiceAccount.
#include "cel/lib/costs.h"
#include "cel/libraries.h"
#include "data/build.h"
#include "data/scalar/names.h"

static const CelField fields[] = {{"Name", CEL_STRING}, {"Namespace", CEL_STRING}};

static const CelType account_type = {CEL_KIND_STRUCT, "user.ServiceAccount", .fields = fields,
                                     .field_count = COUNT_OF(fields)};

static Value parse(CelEval *eval, const Value *args) {
    Str namespace_name, name;
    if (!names_split_service_account(value_str(args[0]), &namespace_name, &name))
        namespace_name = name = STR("");
    return MAP_OF(eval->arena, FIELD("Name", value_string(name)),
                  FIELD("Namespace", value_string(namespace_name)));
}

// clang-format off
static const CelOverload overloads[] = {
    {"parseServiceAccount", CEL_GLOBAL, {CEL_STRING}, &account_type, parse, cel_cost_parse,
     .doc = "The `Namespace` and the `Name` in the user name of a ServiceAccount. Both are `''` "
            "for any other user.",
     .example = "parseServiceAccount('system:serviceaccount:ci:bot').Name == 'bot'"},
    {"user.parseServiceAccount", CEL_GLOBAL, {CEL_STRING}, &account_type, parse, cel_cost_parse},
};
// clang-format on

const CelLibrary cel_kyverno_user_library = {
    .title = "Users",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};

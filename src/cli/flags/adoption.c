#include "cli/flags/adoption.h"

// clang-format off
const Flag adoption_flags[] = {
    {"adopt", 0, "kyverno|gatekeeper|native", "Also take that engine's policy objects from the "
                                              "cluster. Those of the API server are only audited",
     .repeats = true},
    {"exception-namespace", 0, "NAME", "Let adopted PolicyExceptions count in this namespace, as "
                                       "in usher's own", .repeats = true},
    {NULL},
};
// clang-format on

bool adoption_flags_read(const Args *args, Adoption *out, Diag *diag) {
    *out = (Adoption){.exception_namespaces = args_all(args, "exception-namespace")};
    StrVec names = args_all(args, "adopt");
    for (size_t i = 0; i < names.len; i++)
        if (!adoption_add(args->arena, out, names.items[i], diag))
            return diag_fail(diag, NO_SPAN, "--adopt %s", diag->message);
    return args_check_names(args, "exception-namespace", NAME_DNS_LABEL, diag);
}

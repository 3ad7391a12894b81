#include "cli/flags/trace.h"

#include "base/suggest.h"
#include "policy/policy.h"

const Flag trace_flags[] = {
    {"trace", 0, NULL,
     "Show why each policy matched or not, and the values in a failed expression"},
    {"trace-policy", 0, "NAME", "Trace only this policy, and its true expressions too",
     .repeats = true},
    {NULL},
};

static bool check_name(const PolicySet *set, Str name, Diag *diag) {
    Suggestion nearest = {.wrong = name};
    for (size_t i = 0; i < policy_set_count(set); i++) {
        if (str_eq(policy_set_at(set, i)->name, name))
            return true;
        suggest_offer(&nearest, policy_set_at(set, i)->name);
    }
    suggest_as_fix(&nearest, diag);
    return diag_fail(diag, NO_SPAN, "--trace-policy: there is no policy '%.*s'", STR_ARG(name));
}

bool trace_flags_read(const Args *args, const PolicySet *set, const TracerOptions **out,
                      Diag *diag) {
    *out = NULL;
    if (!args_has(args, "trace") && !args_has(args, "trace-policy"))
        return true;
    if (str_is(args_text(args, "output", ""), "sarif")) {
        diag_set_fix(diag, "use -o json, or the text");
        return diag_fail(diag, NO_SPAN, "SARIF has no place for a trace");
    }
    TracerOptions *options = ARENA_NEW(args->arena, TracerOptions, 1);
    if (!options)
        return diag_no_memory(diag);
    options->policies = args_all(args, "trace-policy");
    for (size_t i = 0; i < options->policies.len; i++)
        if (!check_name(set, options->policies.items[i], diag))
            return false;
    *out = options;
    return true;
}

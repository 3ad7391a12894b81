#include "cli/flags/workloads.h"

// clang-format off
const Flag workload_flags[] = {
    {"workloads", 0, "off|warn|deny", "Whether native pod policies also judge a workload's template "
                                      "at admission (default: off)"},
    {NULL},
};
// clang-format on

bool workload_flags_read(const Args *args, WorkloadMode *inout, Diag *diag) {
    return !args_has(args, "workloads") ||
           workload_mode_parse(args_text(args, "workloads", ""), inout, diag) ||
           diag_fail(diag, NO_SPAN, "--workloads %s", diag->message);
}

// cli/flags/workloads.h: --workloads, for the commands that answer or install webhooks.
#pragma once

#include "cli/command.h"
#include "policy/set.h"

extern const Flag workload_flags[];

// Leaves *inout alone if the flag is not given.
MUST_USE bool workload_flags_read(const Args *args, WorkloadMode *inout, Diag *diag);

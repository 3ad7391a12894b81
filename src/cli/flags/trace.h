// cli/flags/trace.h: --trace and --trace-policy.
#pragma once

#include "cli/command.h"
#include "policy/trace/tracer.h"

extern const Flag trace_flags[];

// *out is NULL if no trace is wanted. Fails if a policy is named that `set` lacks.
MUST_USE bool trace_flags_read(const Args *args, const PolicySet *set, const TracerOptions **out,
                               Diag *diag);

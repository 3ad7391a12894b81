// policy/dialect/report_fields.h: what a policy report says about a policy itself. The values are
// those that the policy's own engine writes, so that dashboards and their filters keep working.
#pragma once

#include "policy/policy.h"

// The source of the results that belong to no other engine.
#define REPORT_SOURCE_USHER "usher"

typedef struct {
    const char *source;
    Str rule;               // the binding's name; for a copy for workloads, that of the original
    Str category, severity; // empty if the policy has none, or a severity that reports do not allow
    bool is_scored;         // else a failure is only a warning
    bool is_left_out;       // the policy asks not to appear in reports
} PolicyReportFields;

// `is_native` says that the API server itself enforces the policy. The strings point into the
// documents. A binding's labels and annotations come before its policy's, and it may be NULL.
PolicyReportFields policy_report_fields(BoundPolicy bound, bool is_native);

#include "doctor/check.h"

// clang-format off
const DoctorCheck *const doctor_checks[] = {
    // The API server cannot reach it.

    // The API server does not trust it.

    // It answers, but wrongly.

    // It is never called.

    // It can take the cluster down, or its effect is lost.
    NULL,
};
// clang-format on

static bool is_call_fault(const char *id) {
    for (const DoctorCheck *const *check = doctor_checks; *check; check++)
        if ((*check)->id == id)
            return (*check)->call_fault;
    return false;
}

const Finding *doctor_call_fault(const Report *report, const Hook *hook) {
    for (size_t i = 0; i < report->findings.len; i++) {
        const Finding *finding = report->findings.items[i];
        if (finding->hook == hook && finding->severity == SEVERITY_ERROR &&
            is_call_fault(finding->id))
            return finding;
    }
    return NULL;
}

static Str effect_of_failed_calls(const Hook *hook) {
    if (hook->kind == HOOK_CONVERSION)
        return STR("reads and writes that need another version of this resource fail");
    return hook->fails_closed
               ? STR("requests that it matches are refused (failurePolicy: Fail)")
               : STR("requests that it matches pass unchecked (failurePolicy: Ignore)");
}

static void check_hook(const DoctorCheck *check, const Hook *hook, Report *report) {
    if (!hook->examined || (hook->kind == HOOK_CONVERSION && !check->conversions) ||
        (check->call_fault && doctor_call_fault(report, hook)))
        return;
    size_t first = report->findings.len;
    check->of_hook(report->evidence, hook, report);
    for (size_t i = first; i < report->findings.len; i++) {
        Finding *finding = report->findings.items[i];
        if (check->call_fault && finding->severity == SEVERITY_ERROR && !finding->effect.len)
            finding->effect = effect_of_failed_calls(hook);
    }
}

void doctor_check(Report *report) {
    const HookVec *hooks = &report->evidence->hooks;
    for (const DoctorCheck *const *check = doctor_checks; *check; check++) {
        report->id = (*check)->id;
        for (size_t i = 0; (*check)->of_hook && i < hooks->len; i++)
            check_hook(*check, &hooks->items[i], report);
        if ((*check)->of_cluster)
            (*check)->of_cluster(report->evidence, report);
    }
}

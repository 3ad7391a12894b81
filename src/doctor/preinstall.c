#include "doctor/preinstall.h"

#include "doctor/checks.h"
#include "doctor/collect/steps.h"
#include "policy/policy.h"

static bool is_asked_for(const PolicySet *policies, const char *id) {
    for (size_t i = 0; i < policy_set_count(policies); i++)
        if (str_is(value_str(object_annotation(policy_set_at(policies, i)->document.value,
                                               PREINSTALL_CHECK_ANNOTATION)),
                   id))
            return true;
    return false;
}

bool doctor_preinstall_check(Arena *arena, KubeSession *session, const PolicySet *policies,
                             const DoctorOptions *options, int64_t now, DoctorReport **out,
                             Diag *diag) {
    DoctorEvidence *evidence = ARENA_NEW(arena, DoctorEvidence, 1);
    DoctorReport *report = ARENA_NEW(arena, DoctorReport, 1);
    if (!evidence || !report)
        return diag_no_memory(diag);
    *evidence = (DoctorEvidence){*options, now};
    *report = (DoctorReport){arena, evidence};
    DoctorCollector collector = {arena, evidence, session};
    const DoctorCheck *check =
        &check_argo_cannot_delete_workflows; // the only one that can be named
    if (is_asked_for(policies, check->id)) {
        if (!collector_begin(&collector, check->id, diag))
            return false;
        collect_argo_expecting_ttl(&collector);
        if (!collector_finish(&collector, diag))
            return false;
        doctor_run_check(report, check);
    }
    for (size_t i = 0; i < report->findings.len; i++)
        report->findings.items[i]->severity = SEVERITY_WARNING;
    *out = report;
    return !arena->exhausted || diag_no_memory(diag);
}

#include "doctor/preinstall.h"

#include "doctor/checks.h"
#include "doctor/collect/steps.h"
#include "policy/policy.h"

static const struct {
    const DoctorCheck *check;
    DoctorCollectStep *step;
} known[] = {
    {&check_argo_cannot_delete_workflows, collect_argo_expecting_ttl},
};

static bool is_asked_for(const PolicySet *policies, const char *id) {
    for (size_t i = 0; i < policy_set_count(policies); i++) {
        Value notes =
            value_path(policy_set_at(policies, i)->document.value, "metadata.annotations");
        if (str_is(value_str(value_field(notes, PREINSTALL_CHECK_ANNOTATION)), id))
            return true;
    }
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
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        report->id = known[i].check->id;
        if (!is_asked_for(policies, report->id))
            continue;
        if (!collector_begin(&collector, report->id, diag))
            return false;
        known[i].step(&collector);
        if (!collector_finish(&collector, diag))
            return false;
        known[i].check->of_cluster(report);
    }
    for (size_t i = 0; i < report->findings.len; i++)
        report->findings.items[i]->severity = SEVERITY_WARNING;
    *out = report;
    return !arena->exhausted || diag_no_memory(diag);
}

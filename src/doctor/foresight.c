#include "doctor/foresight.h"

#include "doctor/checks/conduct.h"
#include "doctor/steps.h"
#include "policy/policy.h"

static const struct {
    const DoctorCheck *check;
    GatherStep step;
} known[] = {
    {&check_argo_cannot_delete_workflows, {STAGE_WIRING, step_argo_expecting_ttl}},
};

static bool is_asked_for(const PolicySet *policies, const char *id) {
    for (size_t i = 0; i < policy_set_count(policies); i++) {
        Value notes =
            value_path(policy_set_at(policies, i)->document.value, "metadata.annotations");
        if (str_is(value_str(value_field(notes, FORESIGHT_ANNOTATION)), id))
            return true;
    }
    return false;
}

bool foresight_check(Arena *arena, KubeSession *session, const PolicySet *policies,
                     const DoctorOptions *options, int64_t now, Report **out, Diag *diag) {
    Evidence *evidence = ARENA_NEW(arena, Evidence, 1);
    Report *report = ARENA_NEW(arena, Report, 1);
    if (!evidence || !report)
        return diag_no_memory(diag);
    *evidence = (Evidence){*options, now};
    *report = (Report){arena, evidence};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        report->id = known[i].check->id;
        if (!is_asked_for(policies, report->id))
            continue;
        if (!gather_run(&(Gather){arena, evidence, session}, &known[i].step, 1, diag))
            return false;
        known[i].check->of_cluster(evidence, report);
    }
    for (size_t i = 0; i < report->findings.len; i++)
        report->findings.items[i]->severity = SEVERITY_WARNING;
    *out = report;
    return !arena->exhausted || diag_no_memory(diag);
}

#include "doctor/steps.h"

// clang-format off
static const GatherStep steps[] = {
    {STAGE_CONFIGURATION, step_configurations},
    {STAGE_CONFIGURATION, step_cluster},

    {STAGE_WIRING, step_hooks},
    {STAGE_WIRING, step_backends},
    {STAGE_WIRING, step_surroundings},
    {STAGE_WIRING, step_samples},
    {STAGE_WIRING, step_params},
    {STAGE_WIRING, step_residents},
    {STAGE_WIRING, step_argo},

    {STAGE_BASELINE, step_metrics_before},
    {STAGE_BASELINE, step_secrets},

    {STAGE_PROBES, step_knocks},
    {STAGE_PROBES, step_dry_runs},
    {STAGE_PROBES, step_handshakes},
    {STAGE_PROBES, step_pod_updates},
    {STAGE_PROBES, step_rehearsals},

    {STAGE_FOLLOW_UP, step_metrics_after},
    {STAGE_FOLLOW_UP, step_twins},
    {STAGE_FOLLOW_UP, step_trials_by_dry_run},

    {STAGE_CONCLUSION, step_calls},
    {STAGE_CONCLUSION, step_review_rehearsals},
};

static void (*const after_review[])(Gather *, Hook *, const DirectReview *) = {
    step_trials_direct,
    step_pod_updates_direct,
    NULL,
};
// clang-format on

bool doctor_gather(Gather *gather, Diag *diag) {
    return gather_run(gather, steps, COUNT_OF(steps), diag);
}

void steps_after_review(Gather *gather, Hook *hook, const DirectReview *review) {
    for (size_t i = 0; after_review[i]; i++)
        after_review[i](gather, hook, review);
}

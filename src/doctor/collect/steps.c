#include "doctor/collect/steps.h"

// clang-format off
static const DoctorStep steps[] = {
    {COLLECT_CONFIGURATION, collect_configurations},
    {COLLECT_CONFIGURATION, collect_cluster_info},

    {COLLECT_BACKENDS, collect_webhooks},
    {COLLECT_BACKENDS, collect_backends},
    {COLLECT_BACKENDS, collect_events_and_control_plane},
    {COLLECT_BACKENDS, collect_samples},
    {COLLECT_BACKENDS, collect_policy_params},
    {COLLECT_BACKENDS, collect_existing_objects},
    {COLLECT_BACKENDS, collect_argo},

    {COLLECT_BASELINE, collect_metrics_before},
    {COLLECT_BASELINE, collect_secrets},

    {COLLECT_PROBES, collect_proxy_probes},
    {COLLECT_PROBES, collect_dry_runs},
    {COLLECT_PROBES, collect_handshakes},
    {COLLECT_PROBES, collect_pod_updates},
    {COLLECT_PROBES, collect_evaluations},

    {COLLECT_FOLLOW_UP, collect_metrics_after},
    {COLLECT_FOLLOW_UP, collect_shadow_webhooks},
    {COLLECT_FOLLOW_UP, collect_variants_by_dry_run},

    {COLLECT_CONCLUSION, collect_call_outcomes},
    {COLLECT_CONCLUSION, collect_rechecked_evaluations},
};

static void (*const after_review[])(DoctorCollector *, DoctorWebhook *, const DoctorReview *) = {
    collect_variants_by_review,
    collect_pod_updates_by_review,
    NULL,
};
// clang-format on

bool doctor_collect(DoctorCollector *collector, Diag *diag) {
    return collector_run(collector, steps, COUNT_OF(steps), diag);
}

void collect_after_review(DoctorCollector *collector, DoctorWebhook *webhook,
                          const DoctorReview *review) {
    for (size_t i = 0; after_review[i]; i++)
        after_review[i](collector, webhook, review);
}

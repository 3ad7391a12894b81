#include "doctor/collect/steps.h"

#define MAX_STEPS 7

// The steps of a stage start in this order, and their requests run concurrently. The next stage
// begins when all those requests have ended.
static const struct {
    const char *name;
    DoctorCollectStep *steps[MAX_STEPS];
} stages[] = {
    {"reading the configuration",
     {collect_configurations, collect_crds, collect_cluster_info, collect_user}},
    // collect_existing_objects needs the policies that collect_policy_params parses.
    {"reading Services and pods",
     {collect_webhooks, collect_backends, collect_events_and_control_plane, collect_samples,
      collect_policy_params, collect_existing_objects, collect_argo}},
    {"reading metrics and objects",
     {collect_metrics_before, collect_secrets, collect_admitters, collect_more_samples,
      collect_failing_workloads, collect_terminating_objects}},
    // This stage takes a full probe timeout if any packets are dropped.
    {"probing webhooks",
     {collect_proxy_probes, collect_dry_runs, collect_handshakes, collect_pod_updates,
      collect_evaluations, collect_stored_conversions}},
    // This stage leaves out the webhooks that the probes have found to hang.
    {"trying other requests", {collect_trials, collect_replica_probes}},
    {"following up", {collect_metrics_after, collect_shadow_webhooks, collect_variants_by_dry_run}},
    // This stage sends no requests.
    {"concluding", {collect_call_outcomes, collect_rechecked_evaluations}},
};

// The first stages, which call no webhook.
#define READING_STAGES 3

bool doctor_collect(DoctorCollector *collector, Diag *diag) {
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        collector->only_reads = i < READING_STAGES;
        if (!collector_begin(collector, stages[i].name, diag))
            return false;
        for (size_t j = 0; j < MAX_STEPS && stages[i].steps[j]; j++)
            stages[i].steps[j](collector);
        if (!collector_finish(collector, diag))
            return false;
    }
    return true;
}

// doctor/collect/steps.h: the steps that gather evidence. Each is in a file under steps/.
#pragma once

#include "doctor/collect/collector.h"

// Runs every step. Set gather->evidence->options and `now` first.
MUST_USE bool doctor_collect(DoctorCollector *gather, Diag *diag);

// Marks the temporary configuration that holds the twins.
#define SHADOW_WEBHOOK_LABEL "usher.internal/twin"

void collect_configurations(
    DoctorCollector *gather); // webhook configurations, CRDs and in-tree policies
void collect_cluster_info(
    DoctorCollector *gather); // discovery, version, user, Namespaces and Nodes
void collect_webhooks(
    DoctorCollector *gather); // reads the hooks; must be first in COLLECT_BACKENDS
void collect_backends(DoctorCollector *gather); // Services, endpoints and pods
void collect_events_and_control_plane(
    DoctorCollector *gather); // Events, the control plane's pods and CA sources
void collect_samples(DoctorCollector *gather);
void collect_secrets(DoctorCollector *gather);
void collect_metrics_before(DoctorCollector *gather);
void collect_proxy_probes(
    DoctorCollector *gather); // and, where a pod answers, direct reviews of the samples
void collect_dry_runs(DoctorCollector *gather);
void collect_handshakes(DoctorCollector *gather);
void collect_metrics_after(DoctorCollector *gather);
void collect_shadow_webhooks(DoctorCollector *gather);
void collect_call_outcomes(DoctorCollector *gather);

void collect_policy_params(
    DoctorCollector *gather); // reads the in-tree policies, and fetches their params
void collect_existing_objects(DoctorCollector *gather); // must follow collect_policy_params
void collect_argo(DoctorCollector *gather);
void collect_argo_expecting_ttl(
    DoctorCollector *gather); // for doctor/preinstall.h; it needs no other step
void collect_pod_updates(DoctorCollector *gather);
void collect_evaluations(DoctorCollector *gather);
void collect_variants_by_dry_run(
    DoctorCollector *gather); // for hooks that no direct review has reached
void collect_rechecked_evaluations(DoctorCollector *gather);

// Called once for each examined hook, during COLLECT_PROBES, when a pod has answered the review of
// its sample. A step that sends more reviews belongs in this list in steps.c, and not in a later
// stage, so that its waiting overlaps with that for black holes.
void collect_after_review(DoctorCollector *gather, DoctorWebhook *hook, const DoctorReview *review);

void collect_variants_by_review(DoctorCollector *gather, DoctorWebhook *hook,
                                const DoctorReview *review);
void collect_pod_updates_by_review(DoctorCollector *gather, DoctorWebhook *hook,
                                   const DoctorReview *review);

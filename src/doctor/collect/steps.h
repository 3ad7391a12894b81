// doctor/collect/steps.h: the steps that gather evidence. Each is in a file under steps/.
#pragma once

#include "doctor/collect/collector.h"

// Runs every step. Set gather->evidence->options and `now` first.
MUST_USE bool doctor_collect(DoctorCollector *collector, Diag *diag);

// Marks the temporary configuration that holds the twins.
#define SHADOW_WEBHOOK_LABEL "usher.internal/twin"

void collect_configurations(
    DoctorCollector *collector); // webhook configurations, CRDs and in-tree policies
void collect_cluster_info(
    DoctorCollector *collector); // discovery, version, user, Namespaces and Nodes
void collect_webhooks(
    DoctorCollector *collector); // reads the hooks; must be first in COLLECT_BACKENDS
void collect_backends(DoctorCollector *collector); // Services, endpoints and pods
void collect_events_and_control_plane(
    DoctorCollector *collector); // Events, the control plane's pods and CA sources
void collect_samples(DoctorCollector *collector);
void collect_secrets(DoctorCollector *collector);
void collect_metrics_before(DoctorCollector *collector);
void collect_proxy_probes(
    DoctorCollector *collector); // and, where a pod answers, direct reviews of the samples
void collect_dry_runs(DoctorCollector *collector);
void collect_handshakes(DoctorCollector *collector);
void collect_metrics_after(DoctorCollector *collector);
void collect_shadow_webhooks(DoctorCollector *collector);
void collect_call_outcomes(DoctorCollector *collector);

void collect_policy_params(
    DoctorCollector *collector); // reads the in-tree policies, and fetches their params
void collect_existing_objects(DoctorCollector *collector); // must follow collect_policy_params
void collect_argo(DoctorCollector *collector);
void collect_argo_expecting_ttl(
    DoctorCollector *collector); // for doctor/preinstall.h; it needs no other step
void collect_pod_updates(DoctorCollector *collector);
void collect_evaluations(DoctorCollector *collector);
void collect_variants_by_dry_run(
    DoctorCollector *collector); // for hooks that no direct review has reached
void collect_rechecked_evaluations(DoctorCollector *collector);

// Called once for each examined hook, during COLLECT_PROBES, when a pod has answered the review of
// its sample. A step that sends more reviews belongs in this list in steps.c, and not in a later
// stage, so that its waiting overlaps with that for black holes.
void collect_after_review(DoctorCollector *collector, DoctorWebhook *webhook,
                          const DoctorReview *review);

void collect_variants_by_review(DoctorCollector *collector, DoctorWebhook *webhook,
                                const DoctorReview *review);
void collect_pod_updates_by_review(DoctorCollector *collector, DoctorWebhook *webhook,
                                   const DoctorReview *review);

// doctor/collect/steps.h: the steps that fill in a DoctorEvidence. steps.c puts them in order.
//
// A step starts its requests and returns. The steps under cluster/ mostly read objects. The steps
// under calls/ make the API server call the webhooks, or contact the webhooks' pods.
#pragma once

#include "doctor/collect/collector.h"

// Runs every step. Set the evidence's `options` and `now` first. Fails if the cluster cannot be
// reached, if the options name something that does not exist, or if memory runs out.
MUST_USE bool doctor_collect(DoctorCollector *collector, Diag *diag);

// The label on the temporary configuration that holds the shadow webhooks of --twin.
#define SHADOW_WEBHOOK_LABEL "usher.internal/twin"

typedef void DoctorCollectStep(DoctorCollector *collector);

// These list the webhook configurations, list the CRDs, and ask who the user is.
DoctorCollectStep collect_configurations, collect_crds, collect_user;
// Reads /version, which collect_backends needs.
DoctorCollectStep collect_version;
// Reads discovery, the version, Namespaces and a few Nodes, and then runs collect_policy_lists.
DoctorCollectStep collect_cluster_info;
// Lists the in-tree policies and their bindings. It needs discovery.
DoctorCollectStep collect_policy_lists;
// Parses the webhooks out of the configurations. All the steps below need it.
DoctorCollectStep collect_webhooks;

DoctorCollectStep collect_backends, collect_events_and_control_plane, collect_samples,
    collect_policy_params, collect_existing_objects, collect_argo, collect_secrets,
    collect_metrics_before, collect_proxy_probes, collect_dry_runs, collect_handshakes,
    collect_pod_updates, collect_stored_conversions, collect_evaluations, collect_metrics_after,
    collect_shadow_webhooks, collect_variants_by_dry_run, collect_call_outcomes,
    collect_rechecked_evaluations;

// Sets evidence->admitters, which the steps below need.
DoctorCollectStep collect_admitters;
// These find the objects for doctor/samples/trials.h and doctor/samples/replicas.h.
DoctorCollectStep collect_more_samples, collect_failing_workloads, collect_terminating_objects;
DoctorCollectStep collect_trials, collect_replica_probes;

// Like collect_argo, for doctor/preinstall.h. It depends on no other step.
DoctorCollectStep collect_argo_expecting_ttl;

// collect_proxy_probes calls these once for each examined webhook, as soon as a pod has answered
// the review of its sample. They send more reviews. Running them in the same stage as the probes
// overlaps their waiting with the wait for probes whose packets are dropped.
void collect_variants_by_review(DoctorCollector *collector, DoctorWebhook *webhook,
                                const DoctorReview *review);
void collect_pod_updates_by_review(DoctorCollector *collector, DoctorWebhook *webhook,
                                   const DoctorReview *review);

// doctor/steps.h: the steps that gather evidence. Each is in a file under steps/.
#pragma once

#include "doctor/gather.h"

// Runs every step. Set gather->evidence->options and `now` first.
MUST_USE bool doctor_gather(Gather *gather, Diag *diag);

// Marks the temporary configuration that holds the twins.
#define TWIN_LABEL "usher.internal/twin"

void step_configurations(Gather *gather); // webhook configurations, CRDs and in-tree policies
void step_cluster(Gather *gather);        // discovery, version, user, Namespaces and Nodes
void step_hooks(Gather *gather);          // reads the hooks; must be first in STAGE_WIRING
void step_backends(Gather *gather);       // Services, endpoints and pods
void step_surroundings(Gather *gather);   // Events, the control plane's pods and CA sources
void step_samples(Gather *gather);
void step_secrets(Gather *gather);
void step_metrics_before(Gather *gather);
void step_knocks(Gather *gather); // and, where a pod answers, direct reviews of the samples
void step_dry_runs(Gather *gather);
void step_handshakes(Gather *gather);
void step_metrics_after(Gather *gather);
void step_twins(Gather *gather);
void step_calls(Gather *gather);

void step_params(Gather *gather);    // reads the in-tree policies, and fetches their params
void step_residents(Gather *gather); // must follow step_params
void step_argo(Gather *gather);
void step_argo_expecting_ttl(Gather *gather); // for doctor/foresight.h; it needs no other step
void step_pod_updates(Gather *gather);
void step_rehearsals(Gather *gather);
void step_trials_by_dry_run(Gather *gather); // for hooks that no direct review has reached
void step_review_rehearsals(Gather *gather);

// Called once for each examined hook, during STAGE_PROBES, when a pod has answered the review of
// its sample. A step that sends more reviews belongs in this list in steps.c, and not in a later
// stage, so that its waiting overlaps with that for black holes.
void steps_after_review(Gather *gather, Hook *hook, const DirectReview *review);

void step_trials_direct(Gather *gather, Hook *hook, const DirectReview *review);
void step_pod_updates_direct(Gather *gather, Hook *hook, const DirectReview *review);

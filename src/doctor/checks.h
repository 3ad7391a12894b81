// doctor/checks.h: the checks, each of which looks for one fault. Start reading doctor here.
//
// A diagnosis has two halves. First doctor/collect/steps.h sends all the requests and fills in a
// DoctorEvidence. Then each check reads `report->evidence`, does no I/O, and adds findings to the
// report. A new check needs a file under checks/, a declaration here, a line in checks.c and an
// entry in docs/faults.md.
#pragma once

#include "doctor/evidence/webhook.h"
#include "doctor/findings.h"

typedef struct {
    const char *id;
    // Set at least one of these four. They run in this order, and the first three run once for each
    // examined webhook, admitter, or policy that has a binding.
    void (*of_webhook)(DoctorReport *report, const DoctorWebhook *webhook);
    void (*of_admitter)(DoctorReport *report, const DoctorAdmitter *admitter);
    void (*of_policy)(DoctorReport *report, const DoctorPolicy *policy);
    void (*of_cluster)(DoctorReport *report);
    // The check explains why calls fail. Such checks are listed with root causes first, and once
    // one of them has found an error in a webhook, the rest are skipped for that webhook.
    bool call_fault;
    bool conversions; // the check applies to conversion webhooks too
} DoctorCheck;

extern const DoctorCheck check_service_missing, check_service_port_missing,
    check_no_ready_endpoints, check_tunnel_down, check_proxy_intercepts,
    check_pod_network_unreachable, check_service_selects_wrong_pods, check_port_not_listening,
    check_network_policy_blocks, check_port_blocked, check_mesh_intercepts,
    check_tls_handshake_failed;
extern const DoctorCheck check_ca_bundle_missing, check_cert_expired, check_cert_name_mismatch,
    check_ca_mismatch;
extern const DoctorCheck check_webhook_timeout, check_path_not_found, check_bad_response,
    check_bad_patch, check_rejects_unknown_fields, check_drops_unknown_fields, check_not_idempotent,
    check_mutates_immutable_fields;
// These two read the trials. A finding gets the id of whichever check describes its fault.
extern const DoctorCheck check_refused_trials, check_stuck_finalizers;
extern const DoctorCheck check_scale_not_covered;
extern const DoctorCheck check_call_failed, check_failing_open, check_cert_expiring;
extern const DoctorCheck check_aks_enforcer_excludes_namespace, check_namespace_not_selected,
    check_object_not_selected, check_rule_matches_nothing, check_subresource_not_covered,
    check_expression_error, check_policy_not_bound, check_policy_params_missing,
    check_registration_refused;
extern const DoctorCheck check_self_deadlock, check_blocks_control_plane, check_timeouts_add_up,
    check_blocks_deletion, check_single_replica, check_argo_cannot_delete_workflows;

// All the checks, in the order in which they run. The list ends with NULL.
extern const DoctorCheck *const doctor_checks[];

void doctor_run_check(DoctorReport *report, const DoctorCheck *check);

// Runs all the checks, and records the lists that could not be read.
void doctor_run_checks(DoctorReport *report);

// Among the findings so far, the error that explains why calls to the webhook fail, or NULL.
const DoctorFinding *doctor_call_fault(const DoctorReport *report, const DoctorWebhook *webhook);

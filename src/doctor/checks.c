#include "doctor/checks.h"

#include "doctor/checks/script.h"

// clang-format off
const DoctorCheck *const doctor_checks[] = {
    // The API server cannot reach the webhook.
    &check_service_missing,
    &check_service_port_missing,
    &check_no_ready_endpoints,
    &check_tunnel_down,
    &check_proxy_intercepts,
    &check_pod_network_unreachable,
    &check_service_selects_wrong_pods,
    &check_port_not_listening,
    &check_network_policy_blocks,
    &check_port_blocked,
    &check_mesh_intercepts,
    &check_tls_handshake_failed,

    // The API server does not trust the webhook's certificate.
    &check_ca_bundle_missing,
    &check_cert_expired,
    &check_cert_name_mismatch,
    &check_ca_mismatch,

    // The webhook's response is wrong.
    &check_webhook_timeout,
    &check_path_not_found,
    &check_bad_response,
    &check_bad_patch,
    &check_rejects_unknown_fields,
    &check_drops_unknown_fields,
    &check_mutates_immutable_fields,
    &check_refused_trials,

    // Fallbacks for when no cause was found, and a warning that matters only while calls succeed.
    &check_call_failed,
    &check_failing_open,
    &check_cert_expiring,

    // Of two registrations, this blames the one in which the checks above have found a fault.
    &check_not_idempotent,

    // The webhook or policy is never called.
    &check_aks_enforcer_excludes_namespace,
    &check_namespace_not_selected,
    &check_object_not_selected,
    &check_rule_matches_nothing,
    &check_subresource_not_covered,
    &check_scale_not_covered,
    &check_expression_error,
    &check_policy_not_bound,
    &check_policy_params_missing,
    &check_registration_refused,

    // The webhook can take the cluster down, or its effect is lost.
    &check_self_deadlock,
    &check_blocks_control_plane,
    &check_timeouts_add_up,
    &check_blocks_deletion,
    &check_stuck_finalizers,
    &check_single_replica,
    &check_argo_cannot_delete_workflows,
    NULL,
};
// clang-format on

static bool is_call_fault(const char *id) {
    for (const DoctorCheck *const *check = doctor_checks; *check; check++)
        if ((*check)->id == id)
            return (*check)->call_fault;
    return false;
}

const DoctorFinding *doctor_call_fault(const DoctorReport *report, const DoctorWebhook *webhook) {
    for (size_t i = 0; i < report->findings.len; i++) {
        const DoctorFinding *finding = report->findings.items[i];
        if (finding->webhook == webhook &&
            (finding->severity == SEVERITY_ERROR || doctor_is_never_called(webhook)) &&
            is_call_fault(finding->id))
            return finding;
    }
    return NULL;
}

static Str effect_of_failed_calls(const DoctorWebhook *webhook) {
    if (webhook->kind == WEBHOOK_CONVERSION)
        return STR("reads and writes that need another version of this resource fail");
    return webhook->fails_closed
               ? STR("requests that it matches are refused (failurePolicy: Fail)")
               : STR("requests that it matches pass unchecked (failurePolicy: Ignore)");
}

static void check_webhook(DoctorReport *report, const DoctorCheck *check,
                          const DoctorWebhook *webhook) {
    if (!webhook->examined || (webhook->kind == WEBHOOK_CONVERSION && !check->conversions) ||
        (check->call_fault && doctor_call_fault(report, webhook)))
        return;
    size_t first = report->findings.len;
    check->of_webhook(report, webhook);
    for (size_t i = first; i < report->findings.len; i++) {
        DoctorFinding *finding = report->findings.items[i];
        if (!check->call_fault || finding->severity != SEVERITY_ERROR)
            continue;
        if (doctor_is_never_called(webhook)) {
            finding->severity = SEVERITY_WARNING;
            finding->effect = STR("nothing fails yet, since no request needs this webhook");
        } else if (!finding->effect.len) {
            finding->effect = effect_of_failed_calls(webhook);
        }
    }
}

// Moves the notes among the findings from `first` on to the report's list of notes.
static void separate_notes(DoctorReport *report, size_t first) {
    size_t kept = first;
    for (size_t i = first; i < report->findings.len; i++) {
        DoctorFinding *finding = report->findings.items[i];
        // The advice for a missing Service may be to remove the webhook. Advice on how to improve
        // the webhook would contradict that.
        if (finding->severity == SEVERITY_WARNING && finding->webhook &&
            !is_call_fault(finding->id) &&
            doctor_find(report, finding->webhook, check_service_missing.id))
            finding->severity = SEVERITY_NOTE;
        if (finding->severity == SEVERITY_NOTE)
            (void)VEC_PUSH(report->arena, &report->notes, finding);
        else
            report->findings.items[kept++] = finding;
    }
    report->findings.len = kept;
}

void doctor_run_check(DoctorReport *report, const DoctorCheck *check) {
    const DoctorEvidence *evidence = report->evidence;
    size_t first = report->findings.len;
    report->id = check->id;
    if (!report->admitters.len)
        report->admitters = doctor_admitters(report->arena, evidence);
    for (size_t i = 0; check->of_webhook && i < evidence->webhooks.len; i++)
        check_webhook(report, check, &evidence->webhooks.items[i]);
    for (size_t i = 0; check->of_admitter && i < report->admitters.len; i++)
        if (report->admitters.items[i].examined)
            check->of_admitter(report, &report->admitters.items[i]);
    for (size_t i = 0; check->of_policy && i < evidence->policies.len; i++)
        if (evidence->policies.items[i].examined && evidence->policies.items[i].bindings.len)
            check->of_policy(report, &evidence->policies.items[i]);
    if (check->of_cluster)
        check->of_cluster(report);
    separate_notes(report, first);
}

static void require_whole_list(DoctorReport *report, const char *what, const KubeFetched *list) {
    report->id = what;
    if (doctor_require(report, NULL, list->fetch) && list->partial)
        doctor_unchecked(report, NULL, STR("there are too many, so only the first were read"));
}

void doctor_run_checks(DoctorReport *report) {
    require_whole_list(report, "mutating-webhooks",
                       &report->evidence->configurations[ADMISSION_MUTATING]);
    require_whole_list(report, "validating-webhooks",
                       &report->evidence->configurations[ADMISSION_VALIDATING]);
    require_whole_list(report, "conversion-webhooks", &report->evidence->crds);
    // Some faults show only in Events, and no check can tell whether it missed such a fault, so
    // unreadable Events are reported once here.
    if (report->evidence->webhooks.len)
        require_whole_list(report, "events", &report->evidence->events);
    for (const DoctorCheck *const *check = doctor_checks; *check; check++)
        doctor_run_check(report, *check);
    doctor_reconcile_commands(report);
}

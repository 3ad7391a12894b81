// doctor/checks/conduct.h: the checks of what webhooks and in-tree policies do once they can be
// reached: how they answer, what they are never asked, and what they put at risk.
#pragma once

#include "doctor/checks.h"

extern const DoctorCheck check_webhook_timeout, check_path_not_found, check_bad_response,
    check_bad_patch, check_rejects_unknown_fields, check_drops_unknown_fields, check_not_idempotent,
    check_mutates_immutable_fields;

extern const DoctorCheck check_failing_open, check_aks_enforcer_excludes_namespace,
    check_namespace_not_selected, check_object_not_selected, check_rule_matches_nothing,
    check_subresource_not_covered, check_expression_error, check_policy_not_bound,
    check_policy_params_missing;

extern const DoctorCheck check_self_deadlock, check_blocks_control_plane, check_timeouts_add_up,
    check_blocks_deletion, check_single_replica, check_argo_cannot_delete_workflows;

#include "scan/existing.h"

#include "data/diff.h"
#include "k8s/object.h"
#include "policy/tenancy.h"

bool existing_init(Arena *arena, const ScanCluster *cluster, const PolicySet *set,
                   const Policy *policy, bool applies_engine_exclusions, Value time,
                   ScanExisting *out) {
    const PolicyExisting *existing = policy->background->existing;
    Policy on_triggers = *policy;
    on_triggers.skips_admission = false;
    on_triggers.reads |= existing->reads;
    Policy on_targets = on_triggers;
    on_triggers.mutations.len = on_triggers.audit_annotations.len = 0;
    on_triggers.target_finder = existing->finder.program ? &existing->finder : NULL;
    on_targets.match = existing->match;
    on_targets.conditions = existing->conditions;
    return scan_policy_init(arena, cluster, set, &on_triggers, applies_engine_exclusions, time,
                            &out->on_triggers) &&
           scan_policy_init(arena, cluster, set, &on_targets, applies_engine_exclusions, time,
                            &out->on_targets);
}

// ---- Triggers ----

// A lookup gives null for an object that does not exist.
static bool list_targets(Arena *arena, Value found, Value *out) {
    Value items = value_field(found, "items");
    *out = found.kind == VALUE_NULL   ? value_list(NULL, 0)
           : found.kind == VALUE_LIST ? found
           : items.kind == VALUE_LIST ? items
                                      : LIST_OF(arena, found);
    for (size_t i = 0; i < value_item_count(*out); i++)
        if (object_name(out->items[i]).len == 0 || gvk_of(out->items[i]).kind.len == 0)
            return false;
    return true;
}

ScanDecision existing_decide_trigger(Arena *arena, const ScanExisting *scan, const KindInfo *kind,
                                     Value trigger, AdmissionOperation operation, Value *targets,
                                     Diag *error) {
    const ScanPolicy *on_triggers = &scan->on_triggers;
    const Expression *finder = policy_set_at(on_triggers->set, 0)->target_finder;
    AdmissionRequest request;
    const PolicyResult *result;
    *targets = NO_VALUE;
    if (scan_policy_leaves(on_triggers, kind, trigger))
        return SCAN_DECISION_LEAVE;
    if (!scan_policy_request(arena, on_triggers, trigger, operation, &request, error))
        return SCAN_DECISION_UNKNOWN;
    ScanDecision decision =
        scan_policy_decide(arena, on_triggers, &request, NULL,
                           finder ? POLICY_OUTCOME_TARGETS : POLICY_OUTCOME_PASS, &result, error);
    if (decision != SCAN_DECISION_ACT || !finder || list_targets(arena, result->after, targets))
        return decision;
    diag_set(error, finder->span, "the expression must give an object, or a list of objects");
    return SCAN_DECISION_ERROR;
}

// ---- Targets ----

// *out is what the API server would store.
static ScanDecision mutate(Arena *arena, const ScanPolicy *scan, const ExistingTarget *target,
                           Value object, Value *out, Diag *error) {
    AdmissionRequest request, trigger;
    const PolicyResult *result;
    bool has_trigger = value_exists(target->trigger);
    if (!scan_policy_request(arena, scan, object, OPERATION_UPDATE, &request, error) ||
        (has_trigger && !scan_policy_request(arena, scan, target->trigger,
                                             target->trigger_operation, &trigger, error)))
        return SCAN_DECISION_UNKNOWN;
    request.subresource = request.request_subresource = target->subresource;
    ScanDecision decision = scan_policy_decide(arena, scan, &request, has_trigger ? &trigger : NULL,
                                               POLICY_OUTCOME_MUTATED, &result, error);
    if (decision != SCAN_DECISION_ACT)
        return decision;
    *out = result->after;
    if (!scan_keep_storable(arena, scan->cluster, target->kind, target->subresource, object, out,
                            error))
        return SCAN_DECISION_UNKNOWN;
    return value_equal(object, *out) ? SCAN_DECISION_LEAVE : SCAN_DECISION_ACT;
}

// A mutation that appends to a list, or that writes the time, changes the object again.
static ScanDecision check_is_stable(Arena *arena, ScanPolicy scan, const ExistingTarget *target,
                                    Value mutated, Diag *error) {
    const Policy *policy = policy_set_at(scan.set, 0);
    scan.time.integer++; // one second later
    ScanDecision again = mutate(arena, &scan, target, mutated, &mutated, error);
    if (again == SCAN_DECISION_LEAVE || again == SCAN_DECISION_UNKNOWN)
        return again == SCAN_DECISION_LEAVE ? SCAN_DECISION_ACT : again;
    if (policy->background->existing->has_triggers)
        return SCAN_DECISION_LEAVE;
    if (again == SCAN_DECISION_ACT) {
        diag_set(error, policy->mutations.items[0].span,
                 "every run would change the object again, so it is left alone");
        diag_set_fix(error, "add a target condition that is false for a changed object");
    }
    return SCAN_DECISION_ERROR;
}

ScanDecision existing_decide_target(Arena *arena, const ScanExisting *scan,
                                    const ExistingTarget *target, Value *patch, Diag *error) {
    const ScanPolicy *on_targets = &scan->on_targets;
    const Policy *policy = policy_set_at(on_targets->set, 0);
    Value mutated;
    if (scan_policy_leaves(on_targets, target->kind, target->object) ||
        (policy->namespace_name.len > 0 && tenancy_is_token(target->object)) ||
        !policy_may_write(policy, ACCESS_TARGET, target->kind, object_namespace(target->object)))
        return SCAN_DECISION_LEAVE;
    ScanDecision decision = mutate(arena, on_targets, target, target->object, &mutated, error);
    if (decision == SCAN_DECISION_ACT &&
        (target->is_repeat || !policy->background->existing->has_triggers))
        decision = check_is_stable(arena, *on_targets, target, mutated, error);
    if (decision == SCAN_DECISION_ACT)
        *patch = diff_patch(arena, target->object, mutated);
    if (!arena->exhausted)
        return decision;
    (void)diag_no_memory(error);
    return SCAN_DECISION_ERROR;
}

#include "scan/background.h"

#include "k8s/object.h"

bool scan_policy_init(Arena *arena, const ScanCluster *cluster, const PolicySet *set,
                      const Policy *policy, bool applies_engine_exclusions, Value time,
                      ScanPolicy *out) {
    BoundPolicy bound = {policy, policy->bindings};
    *out = (ScanPolicy){.cluster = cluster,
                        .left_alone = left_alone_for(set, policy, applies_engine_exclusions),
                        .time = time};
    return policy_set_subset(arena, set, &(BoundPolicyVec){&bound, 1}, &out->set);
}

bool scan_policy_leaves(const ScanPolicy *scan, const KindInfo *kind, Value object) {
    return value_is_set(value_path(object, "metadata.deletionTimestamp")) ||
           left_alone_reason(scan->left_alone, kind, object_namespace(object), object_name(object));
}

bool scan_policy_request(Arena *arena, const ScanPolicy *scan, Value object,
                         AdmissionOperation operation, AdmissionRequest *out, Diag *diag) {
    if (!request_for_object(arena, object, operation == OPERATION_UPDATE ? object : NO_VALUE,
                            STR(""), NO_VALUE, scan->cluster->view, out, diag))
        return false;
    out->time = scan->time;
    out->purpose = REQUEST_FOR_AUDIT;
    return true;
}

ScanDecision scan_policy_decide(Arena *arena, const ScanPolicy *scan,
                                const AdmissionRequest *request, const AdmissionRequest *trigger,
                                PolicyOutcome wanted, const PolicyResult **out, Diag *error) {
    const Policy *policy = policy_set_at(scan->set, 0);
    bool mutates = policy->kind == POLICY_MUTATING;
    AdmitOptions options = {.phase = mutates ? ADMIT_MUTATE : ADMIT_VALIDATE,
                            .evaluate_excluded = true,
                            .single_pass = true,
                            .audits_background = true,
                            .previews_background = !mutates,
                            .trigger = trigger};
    Verdict verdict;
    if (!scan->cluster->admit(scan->cluster->self, arena, scan->set, request, &options, &verdict,
                              error))
        return SCAN_DECISION_UNKNOWN;
    *out = NULL;
    // Any error counts. That of an exception may have been meant to protect this object.
    for (size_t i = 0; i < verdict.results.len; i++) {
        const PolicyResult *result = &verdict.results.items[i];
        if (result->outcome == POLICY_OUTCOME_ERROR) {
            *error = scan_policy_error(policy, result);
            return SCAN_DECISION_ERROR;
        }
        if (result->outcome == wanted && !*out)
            *out = result;
    }
    return *out ? SCAN_DECISION_ACT : SCAN_DECISION_LEAVE;
}

static bool looks_up_secrets(const CelLookupVec *lookups) {
    for (size_t i = 0; i < lookups->len; i++)
        if (gvk_is_secret(policy_access_of_lookup(&lookups->items[i], ACCESS_LOOKUP).gvk))
            return true;
    return false;
}

bool scan_policy_handles_secrets(const Policy *policy) {
    static const KindInfo secrets = {
        {STR_INIT(""), STR_INIT("v1"), STR_INIT("Secret")}, STR_INIT("secrets"), true};
    const PolicyAccessVec *accesses = &policy->background->accesses;
    const PolicyExisting *existing = policy->background->existing;
    bool handles =
        looks_up_secrets(&policy->lookups) || (existing && looks_up_secrets(&existing->lookups));
    for (size_t i = 0; i < accesses->len; i++)
        handles |= policy_access_has_kind(&accesses->items[i], &secrets);
    for (size_t i = 0; i < policy->bindings->exceptions.len; i++)
        handles |= looks_up_secrets(&policy->bindings->exceptions.items[i]->own.lookups);
    return handles;
}

// An expression can cut or decode a Secret before it fails, so no search for its text would do.
Diag scan_policy_error(const Policy *policy, const PolicyResult *result) {
    Diag error = {0};
    Span span = policy_result_span(result);
    if (result->cause == POLICY_ERROR_BUDGET || !scan_policy_handles_secrets(policy)) {
        diag_set(&error, span, "%.*s", STR_ARG(result->message));
        return error;
    }
    diag_set(&error, span,
             "the policy has an error, which is not shown because it may quote a Secret");
    diag_set_fix(&error, "to see it, run `usher check` on the object, and give it what the policy "
                         "looks up with --with");
    return error;
}

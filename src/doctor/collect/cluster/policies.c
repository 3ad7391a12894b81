// Fetches the params of in-tree policies, and tries each binding on an ordinary object.
#include "data/build.h"
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/samples/offline_evaluation.h"

#define MAX_PARAMS 2000

static Value without_data(Arena *arena, Value secret) {
    return MAP_OF(
        arena,
        FIELD("metadata", MAP_OF(arena, FIELD("name", value_path(secret, "metadata.name")),
                                 FIELD("namespace", value_path(secret, "metadata.namespace")))));
}

static void wrap_in_list(DoctorCollector *gather, void *data) {
    KubeFetched *params = data;
    params->value = LIST_OF(gather->arena, params->value);
}

static void fetch_params(DoctorCollector *gather, const DoctorPolicy *policy,
                         DoctorBinding *binding) {
    Arena *arena = gather->arena;
    const DoctorEvidence *evidence = gather->evidence;
    Value ref = value_path(binding->document, "spec.paramRef");
    const KubeResource *kind = kube_discovery_kind(&evidence->discovery, policy->param_kind);
    binding->params.fetch = (KubeFetchStatus){KUBE_FETCH_NOT_FOUND};
    if (!kind || !value_is_set(ref))
        return;
    bool is_secret = kind->info.gvk.group.len == 0 && str_is(kind->info.resource, "secrets");
    if (is_secret && !evidence->options.read_secrets) {
        binding->params.fetch = kube_fetch_failed(STR("needs --read-secrets"));
        return;
    }
    Str name = value_text(ref, "name"), namespace_name = value_text(ref, "namespace");
    if (name.len && !is_secret && (namespace_name.len || !kind->info.namespaced)) {
        collector_get(gather, kube_target_of_kind(&kind->info, namespace_name, name),
                      &binding->params, wrap_in_list, &binding->params);
        return;
    }
    Buf labels = buf_in(arena);
    selector_write(&labels, value_field(ref, "selector"));
    DoctorListing listing = {kube_target_of_kind(&kind->info, namespace_name, STR("")),
                             buf_str(&labels),
                             name.len ? str_concat(arena, STR("metadata.name="), name) : STR(""),
                             .most = MAX_PARAMS, .keep = is_secret ? without_data : NULL};
    collector_list(gather, &listing, &binding->params, NULL, NULL);
}

static void for_each_binding(DoctorCollector *gather,
                             void (*visit)(DoctorCollector *, const DoctorPolicy *,
                                           DoctorBinding *)) {
    const DoctorPolicies *in_tree = gather->evidence->in_tree;
    for (size_t i = 0; in_tree && i < in_tree->policies.len; i++) {
        const DoctorPolicy *policy = &in_tree->policies.items[i];
        for (size_t j = 0; policy->examined && j < policy->bindings.len; j++)
            visit(gather, policy, &policy->bindings.items[j]);
    }
}

void collect_policy_params(DoctorCollector *gather) {
    gather->evidence->in_tree = doctor_read_policies(gather->arena, gather->evidence);
    for_each_binding(gather, fetch_params);
}

// A dry run can confirm an error, and show that the API server has lost sight of the params.
static void rehearse(DoctorCollector *gather, const DoctorPolicy *policy, DoctorBinding *binding) {
    DoctorEvaluation *rehearsal = &binding->rehearsal;
    *rehearsal = doctor_evaluate_policy(gather->arena, gather->evidence, policy, binding);
    if (rehearsal->has_request && rehearsal->request.operation == OPERATION_CREATE &&
        (rehearsal->error.len || value_item_count(binding->params.value)))
        doctor_send_dry_run(gather, &rehearsal->request, &rehearsal->dry_run, NULL, NULL);
}

void collect_evaluations(DoctorCollector *gather) {
    for_each_binding(gather, rehearse);
}

static void review(DoctorCollector *gather, const DoctorPolicy *policy, DoctorBinding *binding) {
    doctor_recheck_evaluation(gather->arena, gather->evidence, policy, binding);
}

void collect_rechecked_evaluations(DoctorCollector *gather) {
    for_each_binding(gather, review);
}

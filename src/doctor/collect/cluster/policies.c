// doctor/collect/cluster/policies.c: fetches the params of in-tree policies, and evaluates each
// binding on a synthetic object.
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

// Turns the result of a GET into a list of one, which points at the binding's `named_param`.
static void wrap_in_list(void *data) {
    DoctorBinding *binding = data;
    binding->named_param = binding->params.value;
    binding->params.value = value_list(&binding->named_param, value_exists(binding->named_param));
}

static void fetch_params(DoctorCollector *collector, const DoctorPolicy *policy,
                         DoctorBinding *binding) {
    Arena *arena = collector->arena;
    const DoctorEvidence *evidence = collector->evidence;
    const PolicyParamRef *ref = &binding->spec.param_ref;
    const KubeResource *kind = kube_discovery_kind(&evidence->discovery, policy->spec.param_kind);
    binding->params.fetch = (KubeFetchStatus){KUBE_FETCH_NOT_FOUND};
    if (!kind && policy->spec.param_kind.kind.len)
        binding->params.fetch = evidence_undiscovered(arena, evidence, policy->spec.param_kind);
    if (!kind || !ref->given)
        return;
    bool is_secret = gvk_is_secret(kind->info.gvk);
    if (is_secret && !evidence->options.read_secrets) {
        binding->params.fetch = kube_fetch_failed(STR("needs --read-secrets"));
        return;
    }
    Str name = ref->name, namespace_name = ref->namespace_name;
    if (name.len && !is_secret && (namespace_name.len || !kind->info.namespaced)) {
        kube_fetch(collector->group, collector->arena,
                   kube_target_of_kind(&kind->info, namespace_name, name), &binding->params,
                   wrap_in_list, binding);
        return;
    }

    KubeListOptions listing = {kube_target_of_kind(&kind->info, namespace_name, STR("")),
                               selector_text(arena, ref->selector),
                               name.len ? str_concat(arena, STR("metadata.name="), name) : STR(""),
                               .limit = MAX_PARAMS, .transform = is_secret ? without_data : NULL};
    kube_fetch_list(collector->group, collector->arena, &listing, &binding->params, NULL, NULL);
}

static void for_each_binding(DoctorCollector *collector,
                             void (*visit)(DoctorCollector *, const DoctorPolicy *,
                                           DoctorBinding *)) {
    const DoctorEvidence *evidence = collector->evidence;
    for (size_t i = 0; i < evidence->policies.len; i++) {
        const DoctorPolicy *policy = &evidence->policies.items[i];
        for (size_t j = 0; policy->examined && j < policy->bindings.len; j++)
            visit(collector, policy, &policy->bindings.items[j]);
    }
}

void collect_policy_params(DoctorCollector *collector) {
    if (doctor_read_policies(collector->arena, collector->evidence))
        for_each_binding(collector, fetch_params);
}

// A dry run can confirm an evaluation error. It can also show that the API server fails to find
// params that exist.
static void evaluate(DoctorCollector *collector, const DoctorPolicy *policy,
                     DoctorBinding *binding) {
    DoctorEvaluation *evaluation = &binding->evaluation;
    doctor_load_policy(collector->arena, policy, binding);
    *evaluation = doctor_evaluate_policy(collector->arena, collector->evidence, policy, binding);
    if (evaluation->has_request && evaluation->request.operation == OPERATION_CREATE &&
        (evaluation->error.len || value_item_count(binding->params.value)))
        doctor_send_dry_run(collector, &evaluation->written, &evaluation->dry_run, NULL, NULL);
}

void collect_evaluations(DoctorCollector *collector) {
    for_each_binding(collector, evaluate);
}

static void recheck(DoctorCollector *collector, const DoctorPolicy *policy,
                    DoctorBinding *binding) {
    doctor_recheck_evaluation(collector->arena, collector->evidence, policy, binding);
}

void collect_rechecked_evaluations(DoctorCollector *collector) {
    for_each_binding(collector, recheck);
}

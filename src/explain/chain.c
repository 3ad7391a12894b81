// Builds an ExplainChain from the lists that cluster.c reads from a cluster and files.c from files.
#include "explain/explain.h"

#include "doctor/evidence/policies.h"
#include "doctor/evidence/webhook.h"

// Adds one ExplainPolicy for each binding, and one for each policy that has no binding.
static void add_policies(ExplainChain *chain, const DoctorEvidence *evidence, PolicyKind kind) {
    for (size_t i = 0; i < evidence->policies.len; i++) {
        const DoctorPolicy *policy = &evidence->policies.items[i];
        if (policy->spec.kind != kind)
            continue;
        if (policy->bindings.len == 0)
            (void)VEC_PUSH(chain->arena, &chain->policies, (ExplainPolicy){kind, &policy->spec});
        for (size_t j = 0; j < policy->bindings.len; j++)
            (void)VEC_PUSH(chain->arena, &chain->policies,
                           (ExplainPolicy){kind, &policy->spec, &policy->bindings.items[j].spec});
    }
    for (size_t i = 0; i < evidence->orphan_bindings.len; i++)
        if (evidence->orphan_bindings.items[i].kind == kind)
            (void)VEC_PUSH(chain->arena, &chain->policies,
                           (ExplainPolicy){kind, NULL, &evidence->orphan_bindings.items[i]});
}

// Records the list as unchecked if it could not be read.
static bool was_read(ExplainChain *chain, AdmissionPhase phase, const char *what,
                     const KubeFetched *list) {
    if (list->fetch.state == KUBE_FETCH_OK)
        chain->nothing_listed = false;
    if (kube_fetch_answered(list->fetch))
        return true;
    (void)VEC_PUSH(chain->arena, &chain->unchecked,
                   str_format(chain->arena, "%s %s: %.*s", admission_phases[phase].adjective, what,
                              STR_ARG(list->fetch.reason)));
    return false;
}

static bool add_phase(ExplainChain *chain, DoctorEvidence *evidence, AdmissionPhase phase) {
    PolicyKind kind = policy_kind_of_phase(phase);
    bool has_policies = was_read(chain, phase, "policies", &evidence->policy_lists[kind]);
    if (was_read(chain, phase, "policies", &evidence->binding_lists[kind]) && has_policies)
        add_policies(chain, evidence, kind);
    was_read(chain, phase, "webhooks", &evidence->configurations[phase]);
    Value configurations = evidence->configurations[phase].value;
    for (size_t i = 0; i < value_item_count(configurations); i++)
        if (!doctor_read_webhooks(chain->arena, configurations.items[i], &evidence->webhooks))
            return false;
    return !chain->arena->exhausted;
}

bool explain_chain_fill(ExplainChain *chain, DoctorEvidence *evidence, Diag *diag) {
    chain->nothing_listed = true;
    if (!doctor_read_policies(chain->arena, evidence) ||
        !add_phase(chain, evidence, ADMISSION_MUTATING) ||
        !add_phase(chain, evidence, ADMISSION_VALIDATING))
        return diag_no_memory(diag);
    chain->webhooks = evidence->webhooks;
    return explain_chain_add_installations(chain) || diag_no_memory(diag);
}

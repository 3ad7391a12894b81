#include "explain/chain.h"

#include "data/build.h"
#include "doctor/evidence/webhook.h"

// Adds one ExplainPolicy for each binding, and one for each policy that has no binding.
static void pair_policies(ExplainChain *chain, PolicyKind kind, Value policies, Value bindings) {
    Arena *arena = chain->arena;
    MapBuilder indexes = {.arena = arena};
    size_t count = value_item_count(policies);
    // The bindings of each policy. The extra list is for bindings whose policy does not exist.
    ListBuilder *bound = ARENA_NEW(arena, ListBuilder, count + 1);
    if (!bound)
        return;
    for (size_t i = 0; i < count; i++)
        map_put(&indexes, value_path(policies.items[i], "metadata.name"), value_int((int64_t)i));
    for (size_t i = 0; i < value_item_count(bindings); i++) {
        Value name = value_string(value_text(bindings.items[i], "spec.policyName"));
        Value index = map_find(&indexes, name);
        ListBuilder *list = &bound[value_exists(index) ? (size_t)index.integer : count];
        list->arena = arena;
        list_add(list, bindings.items[i]);
    }
    for (size_t i = 0; i <= count; i++) {
        Value own = list_finish(&bound[i]);
        for (size_t j = 0; j < size_max(value_item_count(own), i < count); j++)
            if (!VEC_PUSH(arena, &chain->policies,
                          (ExplainPolicy){kind, value_at(policies, i), value_at(own, j)}))
                return;
    }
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

static bool add_phase(ExplainChain *chain, AdmissionPhase phase, const ExplainLists *lists) {
    bool has_policies = was_read(chain, phase, "policies", &lists->policies);
    if (was_read(chain, phase, "policies", &lists->bindings) && has_policies)
        pair_policies(chain, policy_kind_of_phase(phase), lists->policies.value,
                      lists->bindings.value);
    was_read(chain, phase, "webhooks", &lists->configurations);
    Value configurations = lists->configurations.value;
    for (size_t i = 0; i < value_item_count(configurations); i++)
        if (!doctor_read_webhooks(chain->arena, configurations.items[i], &chain->webhooks))
            return false;
    return !chain->arena->exhausted;
}

bool explain_chain_fill(ExplainChain *chain, const ExplainLists lists[ADMISSION_PHASE_COUNT],
                        Diag *diag) {
    chain->nothing_listed = true;
    if (!add_phase(chain, ADMISSION_MUTATING, &lists[ADMISSION_MUTATING]) ||
        !add_phase(chain, ADMISSION_VALIDATING, &lists[ADMISSION_VALIDATING]))
        return diag_no_memory(diag);
    for (size_t i = 0; i < chain->webhooks.len; i++)
        chain->webhooks.items[i].examined = true;
    return true;
}

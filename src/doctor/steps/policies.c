// Fetches the params of in-tree policies, and tries each binding on an ordinary object.
#include "data/build.h"
#include "doctor/probe.h"
#include "doctor/rehearsal.h"
#include "doctor/steps.h"

#define MAX_PARAMS 2000

static Value without_data(Arena *arena, Value secret) {
    return MAP_OF(
        arena,
        FIELD("metadata", MAP_OF(arena, FIELD("name", value_path(secret, "metadata.name")),
                                 FIELD("namespace", value_path(secret, "metadata.namespace")))));
}

static void wrap_in_list(Gather *gather, void *data) {
    Fetched *params = data;
    params->value = LIST_OF(gather->arena, params->value);
}

static void fetch_params(Gather *gather, const InTreePolicy *policy, InTreeBinding *binding) {
    Arena *arena = gather->arena;
    const Evidence *evidence = gather->evidence;
    Value ref = value_path(binding->document, "spec.paramRef");
    const KubeResource *kind = kube_discovery_kind(&evidence->discovery, policy->param_kind);
    binding->params.had = (Had){HAD_ABSENT};
    if (!kind || !value_is_set(ref))
        return;
    bool is_secret = kind->info.gvk.group.len == 0 && str_is(kind->info.resource, "secrets");
    if (is_secret && !evidence->options.read_secrets) {
        binding->params.had = had_not(STR("needs --read-secrets"));
        return;
    }
    Str name = value_text(ref, "name"), namespace_name = value_text(ref, "namespace");
    if (name.len && !is_secret && (namespace_name.len || !kind->info.namespaced)) {
        gather_get(gather, kube_target_of_kind(&kind->info, namespace_name, name), &binding->params,
                   wrap_in_list, &binding->params);
        return;
    }
    Buf labels = buf_in(arena);
    selector_write(&labels, value_field(ref, "selector"));
    Listing listing = {kube_target_of_kind(&kind->info, namespace_name, STR("")), buf_str(&labels),
                       name.len ? str_concat(arena, STR("metadata.name="), name) : STR(""),
                       .most = MAX_PARAMS, .keep = is_secret ? without_data : NULL};
    gather_list(gather, &listing, &binding->params, NULL, NULL);
}

static void for_each_binding(Gather *gather,
                             void (*visit)(Gather *, const InTreePolicy *, InTreeBinding *)) {
    const InTree *in_tree = gather->evidence->in_tree;
    for (size_t i = 0; in_tree && i < in_tree->policies.len; i++) {
        const InTreePolicy *policy = &in_tree->policies.items[i];
        for (size_t j = 0; policy->examined && j < policy->bindings.len; j++)
            visit(gather, policy, &policy->bindings.items[j]);
    }
}

void step_params(Gather *gather) {
    gather->evidence->in_tree = in_tree_read(gather->arena, gather->evidence);
    for_each_binding(gather, fetch_params);
}

// A dry run can confirm an error, and show that the API server has lost sight of the params.
static void rehearse(Gather *gather, const InTreePolicy *policy, InTreeBinding *binding) {
    Rehearsal *rehearsal = &binding->rehearsal;
    *rehearsal = rehearse_policy(gather->arena, gather->evidence, policy, binding);
    if (rehearsal->has_request && rehearsal->request.operation == OPERATION_CREATE &&
        (rehearsal->error.len || value_item_count(binding->params.value)))
        probe_dry_run(gather, &rehearsal->request, &rehearsal->dry_run, NULL, NULL);
}

void step_rehearsals(Gather *gather) {
    for_each_binding(gather, rehearse);
}

static void review(Gather *gather, const InTreePolicy *policy, InTreeBinding *binding) {
    rehearsal_review(gather->arena, gather->evidence, policy, binding);
}

void step_review_rehearsals(Gather *gather) {
    for_each_binding(gather, review);
}

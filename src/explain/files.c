// Builds the admission chain from the files of --with.
#include "explain/explain.h"

#include "data/build.h"
#include "host/time_zones.h"
#include "policy/dialect/native/native.h"

#include <stdlib.h>

static int by_name(const void *a, const void *b) {
    return str_compare(object_name(*(const Value *)a), object_name(*(const Value *)b));
}

// The objects of one kind, as a cluster would list them after the files were applied in order:
// sorted by name, and with the last of each name.
static KubeFetched list_of(Arena *arena, const LoadedPolicies *files, const char *kind) {
    MapBuilder named = {.arena = arena};
    for (size_t i = 0; i < files->objects.len; i++) {
        Value object = files->objects.items[i].value;
        Gvk gvk = gvk_of(object);
        if (str_is(gvk.kind, kind) && str_is(gvk.group, ADMISSION_API_GROUP))
            map_put(&named, value_string(object_name(object)), object);
    }
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < named.len; i++)
        list_add(&list, named.members[i].value);
    if (list.len > 1)
        qsort(list.items, list.len, sizeof(Value), by_name);
    return (KubeFetched){{KUBE_FETCH_OK}, list_finish(&list)};
}

// Warns of a webhook configuration that the API server would reject. Without this, a misspelt
// selector would be treated as no selector.
static void check_configuration(Arena *arena, Node node, DiagVec *warnings) {
    const Schema *schema = schema_builtin(gvk_of(node.value));
    Value decoded;
    Diag diag = {0};
    if (!schema || !str_has_suffix(value_text(node.value, "kind"), STR("WebhookConfiguration")) ||
        schema_decode(arena, schema, NO_VALUE, node.value, true, &decoded, &diag))
        return;
    diag_set(&diag, node_field(node, "kind").span, "the API server would refuse this: %s",
             diag.message);
    (void)VEC_PUSH(arena, warnings, diag);
}

static NodeVec policy_documents(Arena *arena, const LoadedPolicies *files, bool is_in_tree) {
    NodeVec documents = {0};
    for (size_t i = 0; i < files->objects.len; i++) {
        const PolicyDialect *dialect = policy_dialect_of(files->objects.items[i].value);
        if (dialect && dialect->is_in_tree == is_in_tree)
            (void)VEC_PUSH(arena, &documents, files->objects.items[i]);
    }
    return documents;
}

// The API server does not run other engines' policies, so they run as `usher serve` would run them.
// One that does not load is left out with a warning, since the files may be a whole engine's chart.
static bool add_other_engines(ExplainChain *chain, LoadedPolicies *files, Diag *diag) {
    Arena *arena = chain->arena;
    NodeVec documents = policy_documents(arena, files, false);
    PolicyOptions options = {.skipping = POLICY_SKIP_ANY, .is_partial = true};
    const PolicySet *set;
    if (!policy_set_load(arena, &documents, &options, &set, &files->warnings, diag))
        return false;
    const SkippedPolicyVec *skipped = policy_set_skipped(set);
    for (size_t i = 0; i < skipped->len; i++)
        (void)VEC_PUSH(arena, &files->warnings,
                       skipped_policy_diag(arena, &skipped->items[i], false));
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        AdmissionPhase phase = policy_kind_phase(policy->kind);
        ExplainGroup *group = &chain->file_groups[phase];
        group->set = set;
        group->options.phase = admit_phase(phase);
        for (size_t j = 0; policy_acts_at_admission(policy) && j < policy->binding_count; j++)
            (void)VEC_PUSH(arena, &group->members,
                           explain_member_of((BoundPolicy){policy, &policy->bindings[j]}));
    }
    return true;
}

bool explain_chain_from_files(Arena *arena, LoadedPolicies *files, ImageSource registries,
                              ExplainChain *out, Diag *diag) {
    // Each policy is compiled again when a request reaches it. Loading them all here reports their
    // errors with positions in the files.
    const PolicySet *set;
    DiagVec unbound = {0};
    NodeVec documents = policy_documents(arena, files, true);
    if (!policy_set_load(arena, &documents, &(PolicyOptions){.ignores_annotations = true}, &set,
                         &unbound, diag))
        return false;
    for (size_t i = 0; i < files->objects.len; i++)
        check_configuration(arena, files->objects.items[i], &files->warnings);

    FileView *state = ARENA_NEW(arena, FileView, 1);
    if (!state)
        return diag_no_memory(diag);
    *state = (FileView){files->cluster, .registries = registries};
    *out = (ExplainChain){.arena = arena, .view = file_view(state), .files = state};
    out->view.time_zone = time_zones_find;
    DoctorEvidence evidence = {0};
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        PolicyKind kind = policy_kind_of_phase(phase);
        evidence.configurations[phase] =
            list_of(arena, files, admission_phases[phase].configuration_kind);
        evidence.policy_lists[kind] =
            list_of(arena, files, policy_document_type(&native_dialect, kind, false)->name);
        evidence.binding_lists[kind] =
            list_of(arena, files, policy_document_type(&native_dialect, kind, true)->name);
    }
    return add_other_engines(out, files, diag) && explain_chain_fill(out, &evidence, diag);
}

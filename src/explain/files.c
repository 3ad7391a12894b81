#include "explain/walk.h"

#include "data/build.h"
#include "doctor/evidence/webhook.h"
#include "host/time_zones.h"

#include <stdlib.h>

static int by_name(const void *a, const void *b) {
    return str_compare(value_text(*(const Value *)a, "metadata.name"),
                       value_text(*(const Value *)b, "metadata.name"));
}

// The objects of one kind, by name, as a cluster would list them after they were applied in order.
static Value list_of(Arena *arena, const LoadedPolicies *files, const char *kind) {
    MapBuilder named = {.arena = arena};
    for (size_t i = 0; i < files->objects.len; i++) {
        Value object = files->objects.items[i].value;
        Gvk gvk = gvk_of(object);
        if (str_is(gvk.kind, kind) && str_is(gvk.group, "admissionregistration.k8s.io"))
            map_put(&named, value_string(value_text(object, "metadata.name")), object);
    }
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < named.len; i++)
        list_add(&list, named.members[i].value);
    if (list.len > 1)
        qsort(list.items, list.len, sizeof(Value), by_name);
    return list_finish(&list);
}

// A misspelt selector would otherwise pass for none.
static void check_configuration(Arena *arena, Node node, DiagVec *warnings) {
    const Schema *schema = schema_builtin(gvk_of(node.value));
    Value settled;
    Diag diag = {0};
    if (!schema || !str_has_suffix(value_text(node.value, "kind"), STR("WebhookConfiguration")) ||
        schema_decode(arena, schema, NO_VALUE, node.value, true, &settled, &diag))
        return;
    diag_set(&diag, node_field(node, "kind").span, "the API server would refuse this: %s",
             diag.message);
    (void)VEC_PUSH(arena, warnings, diag);
}

static bool add_hooks(Arena *arena, Value configurations, DoctorWebhookVec *out) {
    for (size_t i = 0; i < value_item_count(configurations); i++)
        if (!doctor_read_webhooks(arena, configurations.items[i], out))
            return false;
    return true;
}

bool explain_chain_from_files(Arena *arena, LoadedPolicies *files, ExplainChain *out, Diag *diag) {
    // Policies are compiled again when they are met. This is for errors that point into the files.
    const PolicySet *set;
    DiagVec unbound = {0};
    if (!policy_set_load(arena, &files->objects, &(PolicyOptions){0}, &set, &unbound, diag))
        return false;
    for (size_t i = 0; i < files->objects.len; i++)
        check_configuration(arena, files->objects.items[i], &files->warnings);

    FileView *state = ARENA_NEW(arena, FileView, 1);
    DoctorWebhookVec hooks = {0};
    if (!state ||
        !add_hooks(arena, list_of(arena, files, "MutatingWebhookConfiguration"), &hooks) ||
        !add_hooks(arena, list_of(arena, files, "ValidatingWebhookConfiguration"), &hooks))
        return diag_no_memory(diag);
    state->cluster = files->cluster;
    *out = (ExplainChain){arena, file_view(state), hooks.items, hooks.len, .files = state};
    out->view.time_zone = time_zones_find;
    explain_chain_add_policies(out, true, list_of(arena, files, "MutatingAdmissionPolicy"),
                               list_of(arena, files, "MutatingAdmissionPolicyBinding"));
    explain_chain_add_policies(out, false, list_of(arena, files, "ValidatingAdmissionPolicy"),
                               list_of(arena, files, "ValidatingAdmissionPolicyBinding"));
    return !arena->exhausted || diag_no_memory(diag);
}

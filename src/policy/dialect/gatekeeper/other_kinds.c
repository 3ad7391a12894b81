// Refuses, or warns of, Gatekeeper's documents that are neither templates nor constraints.
#include "policy/dialect/gatekeeper/internal.h"

#include "base/suggest.h"

// Gatekeeper's other API groups. One with no `fix` changes no verdict of a CEL template.
static const struct {
    const char *group, *problem, *fix;
} others[] = {
    {"mutations.gatekeeper.sh", "it is a mutator, and those have no CEL",
     "write it as a MutatingAdmissionPolicy, or keep Gatekeeper for it"},
    {"expansion.gatekeeper.sh", "usher does not expand workloads into pods for constraints",
     "leave it out: the pods are still judged when they are created, and `usher check` shows the "
     "verdict on the pod of a workload"},
    {"config.gatekeeper.sh", "its other settings are for Rego and for Gatekeeper's own process"},
    {"syncset.gatekeeper.sh", "only Rego reads synced objects"},
    {"gvkmanifest.gatekeeper.sh", "only Rego reads synced objects"},
    {"externaldata.gatekeeper.sh", "only Rego and mutators ask a provider"},
    {"connection.gatekeeper.sh", "usher does not export violations: see `usher audit -o json`"},
    {"status.gatekeeper.sh", "it is the status of one of Gatekeeper's pods"},
};

// An entry of a Config for the process `sync` or `mutation-webhook` concerns nothing that usher
// runs.
static bool check_config(Node config, Diag *diag) {
    Node entries = node_path(config, "spec.match");
    for (size_t i = 0; i < value_item_count(entries.value); i++) {
        Node excluded = node_field(node_at(entries, i), "excludedNamespaces");
        Value processes = value_field(entries.value.items[i], "processes");
        for (size_t j = 0; value_item_count(excluded.value) && j < value_item_count(processes); j++)
            if (str_is_one_of(value_str(processes.items[j]), "* webhook audit"))
                return policy_unsupported(
                    diag, excluded.key_span,
                    "give each namespace to --exclude-namespace, or add them to the "
                    "excludedNamespaces of each constraint",
                    "it exempts namespaces from every constraint, and usher reads no Config");
    }
    return true;
}

// A misspelt group is an error that no flag skips. Any other may be of a newer Gatekeeper.
static bool refuse_group(Node document, Gvk gvk, Diag *diag) {
    if (str_is(gvk.group, GATEKEEPER_TEMPLATES_GROUP)) {
        diag_set_fix(diag, "a template has the kind " GATEKEEPER_TEMPLATE_KIND ", and a constraint "
                           "has the apiVersion " GATEKEEPER_CONSTRAINTS_GROUP "/v1beta1");
        return diag_fail(diag, node_field(document, "kind").span,
                         GATEKEEPER_TEMPLATES_GROUP " has no kind '%.*s'", STR_ARG(gvk.kind));
    }
    Span span = node_field(document, "apiVersion").span;
    Suggestion nearest = {gvk.group};
    suggest_offer(&nearest, STR(GATEKEEPER_CONSTRAINTS_GROUP));
    if (suggest_as_fix(&nearest, diag))
        return diag_fail(diag, span, "Gatekeeper has no API group '%.*s'", STR_ARG(gvk.group));
    return policy_unsupported(diag, span, "keep Gatekeeper for it, or try a newer usher",
                              "usher does not know this API group");
}

bool gatekeeper_read_other(PolicyReader *reader, Node document) {
    Gvk gvk = gvk_of(document.value);
    Span kind = node_field(document, "kind").span;
    if (str_is(gvk.kind, "Config") && !check_config(document, reader->diag))
        return false;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (!str_is(gvk.group, others[i].group))
            continue;
        if (others[i].fix)
            return policy_unsupported(reader->diag, kind, others[i].fix, "%s", others[i].problem);
        return policy_warn_at(
            reader, kind, "remove it along with Gatekeeper", "the %.*s has no effect in usher: %s",
            STR_ARG(policy_document_title(reader->arena, document.value)), others[i].problem);
    }
    return refuse_group(document, gvk, reader->diag);
}

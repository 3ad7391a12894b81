// Turns an operand such as deploy/web into the request that explains the stored object.
#include "data/build.h"
#include "explain/cluster.h"
#include "explain/walk.h"

bool explain_is_live_name(const ExplainChain *chain, Str operand) {
    Str type, name;
    const KubeResource *rival;
    return chain->cluster && str_cut(operand, '/', &type, &name) && name.len > 0 &&
           str_find_char(name, '/') == STR_NPOS &&
           kube_discovery_resolve(&chain->cluster->evidence.discovery, type, &rival);
}

static bool fetch(ExplainChain *chain, Str operand, Str namespace_name, Value *out, Diag *diag) {
    Str type, name;
    str_cut(operand, '/', &type, &name);
    const KubeResource *rival;
    const KindInfo *kind =
        &kube_discovery_resolve(&chain->cluster->evidence.discovery, type, &rival)->info;
    if (rival) {
        diag_set_fix(diag, "write %.*s.%.*s/%.*s or %.*s.%.*s/%.*s", STR_ARG(kind->resource),
                     STR_ARG(kind->gvk.group), STR_ARG(name), STR_ARG(rival->info.resource),
                     STR_ARG(rival->info.gvk.group), STR_ARG(name));
        return diag_fail(diag, NO_SPAN, "more than one resource is called '%.*s'", STR_ARG(type));
    }
    if (!kube_session_get(chain->cluster->access.session, chain->arena,
                          kube_target_of_kind(kind, namespace_name, name), out, diag))
        return false;
    if (value_exists(*out))
        return true;
    if (kind->namespaced)
        diag_set_fix(diag, "name its namespace with -n");
    return diag_fail(diag, NO_SPAN, "there is no such file, and no %.*s '%.*s' in the %s%.*s",
                     STR_ARG(kind->gvk.kind), STR_ARG(name),
                     kind->namespaced ? "namespace " : "cluster",
                     STR_ARG(kind->namespaced ? namespace_name : STR("")));
}

bool explain_read_live(ExplainChain *chain, Str operand, bool has_operation, ExplainInput *input,
                       Diag *diag) {
    Value stored;
    if (!fetch(chain, operand, input->default_namespace, &stored, diag))
        return false;
    // A pod is replaced rather than updated, and most policies see only its creation.
    bool is_pod = gvk_eq(gvk_of(stored), (Gvk){STR(""), STR("v1"), STR("Pod")});
    if (!has_operation)
        input->operation = is_pod ? OPERATION_CREATE : OPERATION_UPDATE;
    input->document = input->stored = stored;
    if (input->operation != OPERATION_CREATE)
        return true;
    input->document = explain_without_server_fields(chain->arena, stored);
    if (is_pod)
        input->document =
            value_with_path(chain->arena, input->document, "spec.ephemeralContainers", NO_VALUE);
    return true;
}

#include "install/notices.h"

static void warn(Arena *arena, DiagVec *out, const char *message, const char *fix) {
    Diag warning = {0};
    diag_set(&warning, NO_SPAN, "%s", message);
    diag_set_fix(&warning, "%s", fix);
    (void)VEC_PUSH(arena, out, warning);
}

void notices_warn_of_unknown_policies(Arena *arena, const Installation *installation,
                                      DiagVec *out) {
    const Adoption *adoption = &installation->adoption;
    if (adoption->engines.len > 0 || (adoption->has_native && installation->writes_reports))
        warn(arena, out,
             "without a cluster, usher cannot tell whether it would run the policies that it is to "
             "adopt, or which permissions they need",
             "'usher audit --adopt' says the first; for the second, give an export of them to "
             "'usher install --print-rbac -p'");
}

// Suggests the group of a resource that has the name, since "jobs" alone is in the core group.
static void warn_unless_served(Arena *arena, Str name, const KindInfoVec *known, DiagVec *out) {
    Gvk wanted = rights_split_resource(name);
    Diag warning = {.fix = "write it as RESOURCE.GROUP, as 'kubectl api-resources -o name' does"};
    for (size_t i = 0; i < known->len; i++) {
        const KindInfo *info = &known->items[i];
        if (!str_eq(info->resource, wanted.kind))
            continue;
        if (str_eq(info->gvk.group, wanted.group))
            return;
        diag_set_fix(&warning, "did you mean %.*s%s%.*s?", STR_ARG(info->resource),
                     info->gvk.group.len ? "." : "", STR_ARG(info->gvk.group));
    }
    diag_set(&warning, NO_SPAN, "--ttl-resource: the cluster does not serve %.*s", STR_ARG(name));
    (void)VEC_PUSH(arena, out, warning);
}

void notices_warn_of_settings(Arena *arena, const Installation *installation,
                              const InstallCluster *cluster, const InstallRights *rights,
                              DiagVec *out) {
    const Adoption *adoption = &installation->adoption;
    if (adoption->has_native && !installation->writes_reports)
        warn(arena, out, "--adopt native does nothing without reports", "add --reports");
    if (adoption->exception_namespaces.len > 0 && adoption->engines.len == 0)
        warn(arena, out, "--exception-namespace does nothing unless an engine is adopted",
             "add --adopt");
    if (installation->max_deletions > 0 && !value_exists(rights->controller))
        warn(arena, out, "--max-deletions does nothing, since nothing needs the controller", "");
    if (installation->registries.uses_pod_pull_secrets)
        warn(arena, out, "with --pod-pull-secrets, usher may read every Secret in the cluster",
             "to avoid that, copy the pull Secrets into usher's namespace, and name them with "
             "--registry-secret");
    for (size_t i = 0; cluster->kinds && i < installation->ttl_resources.len; i++)
        warn_unless_served(arena, installation->ttl_resources.items[i], cluster->kinds, out);
    if (cluster->kinds)
        return;
    notices_warn_of_unknown_policies(arena, installation, out);
    if (adoption->engines.len > 0 || installation->writes_reports)
        warn(arena, out,
             "the manifests have no CRDs, since applying one would replace the real one",
             "if the cluster lacks them, give the output of --print-crds to 'kubectl create'");
}

static bool is_running(const InstallCluster *cluster, const PolicyEngine *engine) {
    for (size_t i = 0; i < cluster->running_engines.len; i++)
        if (cluster->running_engines.items[i] == engine)
            return true;
    return false;
}

static void write_engine(Buf *out, const Installation *installation, const InstallCluster *cluster,
                         const PolicyEngine *engine) {
    size_t count = 0;
    for (size_t i = 0; i < cluster->adopted.len; i++)
        count += policy_engine_of(gvk_of(cluster->adopted.items[i].content)) == engine;
    const char *title = engine->title;
    buf_printf(out, "Adopted from %s: %zu object%s. 'usher policy list' shows their state.\n",
               title, count, count == 1 ? "" : "s");
    if (!is_running(cluster, engine))
        return;
    buf_printf(out,
               "While %s's webhook configurations exist, usher leaves the status and the "
               "background work of those policies to it.\n",
               title);
    if (installation->warn_only)
        buf_printf(
            out,
            "Next: 'usher audit --compare' shows where usher and %s disagree. Then install again "
            "without --mode warn.\n",
            title);
    else
        buf_printf(
            out,
            "Next: remove %s and its webhook configurations. Keep its CRDs, because deleting "
            "a CRD deletes the policies.\n",
            title);
}

void notices_write_adoption(Arena *arena, Buf *out, const Installation *installation,
                            const InstallCluster *cluster) {
    PolicyEngineVec engines = adopted_engines(arena, &installation->adoption);
    for (size_t i = 0; i < engines.len; i++)
        write_engine(out, installation, cluster, engines.items[i]);
}

void notices_write_orphans(Buf *out, const Catalog *before, const InstallRights *rights) {
    bool generates = false;
    for (size_t i = 0; i < policy_set_count(before->set); i++)
        generates |= policy_set_at(before->set, i)->kind == POLICY_GENERATING;
    if (generates && !value_exists(rights->controller))
        buf_add_cstr(out, "Notice: no policy needs the controller any more. The objects that it "
                          "generated stay as they are.\n");
}

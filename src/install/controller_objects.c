#include "install/controller_objects.h"

#include "data/build.h"
#include "k8s/report_kinds.h"

// The rest of the name after the installation's, or all of it if it does not begin with that.
static Str suffix_of(InstallId id, Value object) {
    Str name = object_name(object);
    str_take_prefix(&name, id.name);
    return name;
}

bool controller_objects_has(InstallId id, Value object) {
    Str suffix = suffix_of(id, object);
    return install_is_controller_part(id, object) ||
           (!install_is_param(object) && (str_has_prefix(suffix, STR(USHER_CONTROLLER_SUFFIX)) ||
                                          str_is(suffix, USHER_REPORTS_SUFFIX)));
}

bool controller_objects_any(InstallId id, Value objects) {
    for (size_t i = 0; i < value_item_count(objects); i++)
        if (install_is_kind(objects.items[i], "Deployment") &&
            controller_objects_has(id, objects.items[i]))
            return true;
    return false;
}

bool controller_objects_add_written(const InstallTarget *target, ListBuilder *out, Diag *diag) {
    InstallId id = target->id;
    Value lease, config_maps;
    KubeTarget where = kube_target("coordination.k8s.io/v1", "leases", id.namespace_name,
                                   install_name(target->arena, id, USHER_CONTROLLER_SUFFIX));
    if (!kube_session_get(target->session, target->arena, where, &lease, diag) ||
        !kube_session_list(target->session, target->arena,
                           kube_target("v1", "configmaps", id.namespace_name, STR("")),
                           str_concat(target->arena, STR(LABEL_INSTANCE "="), id.name),
                           &config_maps, diag))
        return false;
    if (install_is_controller_part(id, lease))
        list_add(out, lease);
    for (size_t i = 0; i < value_item_count(config_maps); i++)
        if (install_is_controller_part(id, config_maps.items[i]) &&
            usher_is_controller_config_map(id.name, config_maps.items[i]))
            list_add(out, config_maps.items[i]);
    return true;
}

// A report may be large, and there is one in each namespace.
static Value keep_identity(Arena *scratch, Value object) {
    return MAP_OF(scratch, FIELD("namespace", value_path(object, "metadata.namespace")),
                  FIELD("name", value_path(object, "metadata.name")),
                  FIELD("uid", value_path(object, "metadata.uid")));
}

static bool delete_report(const InstallTarget *target, const KindInfo *kind, Value report,
                          Diag *diag) {
    Arena scratch = arena_make(INSTALL_SCRATCH_LIMIT);
    KubeTarget where =
        kube_target_of_kind(kind, value_text(report, "namespace"), value_text(report, "name"));
    KubeRequest request = kube_delete(
        &scratch, where,
        value_with_path(&scratch, NO_VALUE, "preconditions.uid", value_field(report, "uid")));
    KubeReply reply;
    kube_session_send(target->session, &scratch, &request, &reply);
    bool is_gone = reply.ok || kube_is_not_found(&reply) || kube_is_conflict(&reply);
    if (!is_gone)
        *diag = reply.error;
    arena_free(&scratch);
    return is_gone;
}

static bool delete_reports(const InstallTarget *target, const KindInfo *kind, Diag *diag) {
    InstallId id = target->id;
    KubeListOptions options = {
        .target = kube_target_of_kind(kind, STR(""), STR("")),
        .label_selector = str_format(target->arena,
                                     LABEL_MANAGED_BY "=usher," LABEL_INSTANCE
                                                      "=%.*s," USHER_NAMESPACE_LABEL "=%.*s",
                                     STR_ARG(id.name), STR_ARG(id.namespace_name)),
        .transform = keep_identity};
    KubeFetched reports = kube_session_fetch_list(target->session, target->arena, &options);
    if (reports.error) {
        *diag = *reports.error;
        return false;
    }
    size_t count = value_item_count(reports.value);
    for (size_t i = 0; i < count; i++)
        if (!delete_report(target, kind, reports.value.items[i], diag))
            return false;
    if (count > 0)
        install_target_progress(target, "deleted",
                                str_format(target->arena, "%zu %.*s%s", count,
                                           STR_ARG(kind->gvk.kind), count > 1 ? "s" : ""));
    return true;
}

bool controller_objects_delete(const InstallTarget *target, Value object, Diag *diag) {
    bool owns_reports = install_is_kind(object, "ClusterRole") &&
                        str_is(suffix_of(target->id, object), USHER_REPORTS_SUFFIX);
    for (size_t i = 0; owns_reports && i < target->discovery.resources.len; i++) {
        const KubeResource *served = &target->discovery.resources.items[i];
        if (served->preferred && report_kinds_has(served->info.gvk) &&
            !delete_reports(target, &served->info, diag))
            return diag_fail(diag, NO_SPAN, "cannot delete the reports: %s", diag->message);
    }
    return install_target_delete(target, object, diag);
}

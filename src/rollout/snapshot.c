#include "rollout/snapshot.h"

bool snapshot_read(const InstallTarget *target, Snapshot *out, Diag *diag) {
    Arena *arena = target->arena;
    InstallId id = target->id;
    InstalledOptions options = {
        .name = id.name, .namespace_name = id.namespace_name, .advice = KUBE_ADVICE_USER};
    if (!installed_read(arena, target->session, &options, &out->sources, diag))
        return false;
    ListBuilder config_maps = {.arena = arena};
    list_add_all(&config_maps, out->sources.config_maps);
    if (value_exists(out->sources.config_map))
        list_add(&config_maps, out->sources.config_map);
    if (!registered_read(target, arena, list_finish(&config_maps), &out->registered, diag))
        return false;
    Str home =
        install_label(out->registered.configurations[ADMISSION_VALIDATING], USHER_NAMESPACE_LABEL);
    bool is_elsewhere = home.len > 0 && !str_eq(home, id.namespace_name);
    if (is_elsewhere || (!out->registered.exists && !value_exists(out->sources.config_map))) {
        if (is_elsewhere)
            diag_set_fix(diag, "add -n %.*s", STR_ARG(home));
        else
            diag_set_fix(diag, "run 'usher install', or say where it is with -n and --name");
        return diag_fail(diag, NO_SPAN, "%.*s is not installed in %.*s", STR_ARG(id.name),
                         STR_ARG(id.namespace_name));
    }
    options.overlay.adoption = registered_adoption(arena, id, &out->registered);
    if (options.overlay.adoption.engines.len > 0 &&
        !adoption_takes_same(&options.overlay.adoption, &out->sources.input.config.adoption) &&
        !installed_read(arena, target->session, &options, &out->sources, diag))
        return false;
    if (!catalog_load(arena, &out->sources.input, &out->catalog, diag))
        return false;
    out->inventory = inventory_make(arena, &out->catalog, &out->sources.input.sources);
    registered_compare(arena, &out->registered, &out->catalog);
    return !arena->exhausted || diag_no_memory(diag);
}

ConfigMapManager snapshot_manager_of(InstallId id, Value config_map) {
    if (install_may_prune(id, config_map))
        return MANAGED_BY_INSTALL;
    if (str_is(install_label(config_map, LABEL_MANAGED_BY), "Helm"))
        return MANAGED_BY_HELM;
    return value_exists(object_annotation(config_map, USHER_APPLIED_ANNOTATION))
               ? MANAGED_BY_POLICY_APPLY
               : MANAGED_BY_USER;
}

#include "install/prepare.h"

#include "data/build.h"
#include "install/crds.h"
#include "install/exposure.h"
#include "install/notices.h"
#include "install/policy_objects.h"

// Sets all of *out but the manifests.
static bool derive(Arena *arena, const Installation *installation, LoadedPolicies *loaded,
                   const InstallCluster *cluster, Value config_maps, InstallPrepared *out,
                   Diag *diag) {
    *out = (InstallPrepared){.chosen = loaded->set};
    RightsInput input = {.installation = installation,
                         .cluster = cluster,
                         .chosen = loaded->set,
                         .before = &out->preflight.before,
                         .after = &out->preflight.after};
    return preflight_load(arena, installation->id, config_maps, cluster, &out->preflight, diag) &&
           rights_derive(arena, &input, &out->rights, &loaded->warnings, diag) &&
           exposure_warn(arena, installation, loaded->set, &loaded->warnings, diag);
}

// A user who runs `usher install --image NEW` to upgrade, and forgets --adopt, must not lose every
// policy.
static bool check_adoption_kept(Arena *arena, const Installation *installation,
                                const LoadedPolicies *loaded, const InstallCluster *cluster,
                                Diag *diag) {
    if (cluster->adopted_before.len == 0 || installation->adoption.engines.len > 0 ||
        loaded->documents.len > 0)
        return true;
    diag_set_fix(diag, "give all the flags again, including --adopt %.*s",
                 STR_ARG(str_join(arena, &cluster->config.adoption.engines, " --adopt ")));
    return diag_fail(diag, NO_SPAN,
                     "no policy is chosen and no engine is adopted, which would stop enforcing all "
                     "the adopted policies");
}

// Only the loaded policies show whether the controller is needed, so NAME-config gets this key
// last.
static Value with_controller_key(Arena *arena, InstallId id, Value config_maps) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < value_item_count(config_maps); i++) {
        Value object = config_maps.items[i];
        list_add(&list, usher_is_config(id.name, object)
                            ? value_with_path(arena, object, "data." USHER_CONFIG_CONTROLLER_KEY,
                                              value_cstr("true"))
                            : object);
    }
    return list_finish(&list);
}

bool install_prepare(Arena *arena, const Installation *installation, LoadedPolicies *loaded,
                     const InstallCluster *cluster, InstallPrepared *out, Diag *diag) {
    InstallId id = installation->id;
    DiagVec *warnings = &loaded->warnings;
    ManifestParts parts = {0};
    // `kubectl apply` of a printed CRD would replace the real one.
    if (cluster->kinds)
        parts.crds = crds_for(arena, installation, cluster->kinds);
    if (!check_adoption_kept(arena, installation, loaded, cluster, diag) ||
        !manifests_config_maps(arena, installation, loaded, &parts.config_maps, diag) ||
        !policy_objects_params(arena, id, loaded, cluster->kinds, &parts.params, warnings, diag) ||
        !derive(arena, installation, loaded, cluster, parts.config_maps, out, diag) ||
        !preflight_check(arena, installation, cluster, &out->preflight, warnings, diag) ||
        !preflight_check_adopted(installation, &out->preflight, diag))
        return false;
    if (value_exists(out->rights.controller)) {
        if (!preflight_check_controller_names(id, cluster, diag))
            return false;
        parts.config_maps = with_controller_key(arena, id, parts.config_maps);
        out->preflight.after.config.data = install_config_data(id, parts.config_maps);
        out->preflight.after.config.has_controller = true;
    }
    parts.rights = out->rights;
    if (!manifests_make(arena, installation, &parts, &out->manifests, diag))
        return false;
    if (cluster->kinds)
        out->manifests = preflight_order(arena, id, &out->preflight, out->manifests);
    notices_warn_of_settings(arena, installation, cluster, &out->rights, warnings);
    return !arena->exhausted || diag_no_memory(diag);
}

bool install_prepare_rights(Arena *arena, const Installation *installation, LoadedPolicies *loaded,
                            InstallRights *out, Diag *diag) {
    const InstallCluster none = {0};
    InstallPrepared prepared;
    Value config_maps;
    if (!manifests_config_maps(arena, installation, loaded, &config_maps, diag) ||
        !derive(arena, installation, loaded, &none, config_maps, &prepared, diag))
        return false;
    *out = prepared.rights;
    notices_warn_of_unknown_policies(arena, installation, &loaded->warnings);
    return !arena->exhausted || diag_no_memory(diag);
}

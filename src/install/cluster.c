#include "install/cluster.h"

#include "source/installed.h"

Value install_config_data(InstallId id, Value objects) {
    for (size_t i = 0; i < value_item_count(objects); i++)
        if (usher_is_config(id.name, objects.items[i]))
            return value_field(objects.items[i], "data");
    return NO_VALUE;
}

static bool list(const InstallTarget *target, const char *api_version, const char *resource,
                 Str namespace_name, Value *out, Diag *diag) {
    return kube_session_list(target->session, target->arena,
                             kube_target(api_version, resource, namespace_name, STR("")), STR(""),
                             out, diag);
}

// Reads the adopted objects alone: an empty set of files takes the place of the installation.
static bool read_adopted(const InstallTarget *target, const Adoption *adoption,
                         InstalledSources *out, Diag *diag) {
    LoadedPolicies none = {0};
    InstalledOptions options = {.name = target->id.name,
                                .namespace_name = target->id.namespace_name,
                                .overlay.adoption = *adoption,
                                .files = &none,
                                .advice = KUBE_ADVICE_USER};
    return policy_files_load_set(target->arena, &(PolicyFiles){0}, &none, diag) &&
           installed_read(target->arena, target->session, &options, out, diag);
}

static bool read_wanted(const InstallTarget *target, const Adoption *adoption, InstallCluster *out,
                        DiagVec *warnings, Diag *diag) {
    InstalledSources read;
    if (!read_adopted(target, adoption, &read, diag))
        return false;
    const UnreadKind *needed = adopted_first_needed(&read.adopted.unread);
    if (needed) {
        *diag = needed->error;
        return false;
    }
    for (size_t i = 0; i < read.adopted.unread.len; i++)
        if (!VEC_PUSH(target->arena, warnings, read.adopted.unread.items[i].error))
            return diag_no_memory(diag);
    out->adopted = read.input.sources;
    Catalog native;
    if (!adoption->has_native)
        return true;
    if (!catalog_load(target->arena, &read.native_input, &native, diag))
        return false;
    out->native = native.set;
    return true;
}

static bool read_current(const InstallTarget *target, const Adoption *wanted, InstallCluster *out,
                         Diag *diag) {
    Arena *arena = target->arena;
    InstallId id = target->id;
    // An installation whose config has been damaged can still be installed again.
    if (!usher_config_read(arena, id.name, id.namespace_name,
                           install_config_data(id, out->config_maps), &out->config, &(Diag){0}))
        out->config = (UsherConfig){0};
    InstalledSources read = {.input.sources = out->adopted};
    if (!str_eq(adoption_format(arena, &out->config.adoption), adoption_format(arena, wanted)) &&
        !read_adopted(target, &out->config.adoption, &read, diag))
        return false;
    out->adopted_before = read.input.sources;
    return true;
}

bool install_find_running_engines(const InstallTarget *target, const Adoption *adoption,
                                  PolicyEngineVec *out, Diag *diag) {
    PolicyEngineVec engines = adopted_engines(target->arena, adoption);
    ListBuilder all = {.arena = target->arena};
    for (size_t phase = 0; engines.len > 0 && phase < ADMISSION_PHASE_COUNT; phase++) {
        Value listed;
        if (!list(target, REGISTRATION_API, admission_phases[phase].configuration_resource, STR(""),
                  &listed, diag))
            return false;
        list_add_all(&all, listed);
    }
    for (size_t i = 0; i < engines.len; i++) {
        bool is_running = false;
        for (size_t j = 0; j < all.len && !is_running; j++)
            is_running = policy_engine_owns_webhooks(engines.items[i], all.items[j]);
        if (is_running && !VEC_PUSH(target->arena, out, engines.items[i]))
            return diag_no_memory(diag);
    }
    return true;
}

bool install_cluster_read(const InstallTarget *target, const Installation *installation,
                          InstallCluster *out, DiagVec *warnings, Diag *diag) {
    const Adoption *adoption = &installation->adoption;
    *out = (InstallCluster){.kinds = &target->kinds};
    return list(target, "v1", "configmaps", target->id.namespace_name, &out->config_maps, diag) &&
           list(target, "v1", "namespaces", STR(""), &out->namespaces, diag) &&
           read_wanted(target, adoption, out, warnings, diag) &&
           read_current(target, adoption, out, diag) &&
           install_find_running_engines(target, adoption, &out->running_engines, diag);
}

#include "source/scan_input.h"

#include "source/exclusions.h"

bool scan_input_describe_cluster(Arena *arena, const KubeDiscovery *discovery,
                                 const UsherConfig *config, ScanPlanInput *input, Diag *diag) {
    input->unavailable = discovery->unavailable;
    input->applies_engine_exclusions = config && !config->ignores_engine_exclusions;
    for (size_t i = 0; i < discovery->resources.len; i++) {
        const KubeResource *served = &discovery->resources.items[i];
        if (!kube_resource_has_verb(served, "list"))
            continue;
        ScanResource resource = {
            .info = &served->info,
            .can_create = kube_resource_has_verb(served, "create"),
            .can_patch = kube_resource_has_verb(served, "patch"),
            .is_excluded = config && exclusions_has_group(config, served->info.gvk.group)};
        if (!VEC_PUSH(arena, &input->resources, resource))
            return diag_no_memory(diag);
    }
    return true;
}

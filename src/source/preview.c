#include "source/preview.h"

#include "host/time_zones.h"
#include "offline/lint/lint.h"
#include "policy/policy.h"

PreviewSetup policy_files_preview_setup(const LoadedPolicies *policies) {
    return (PreviewSetup){policies->set, policies->cluster, time_zones_find};
}

// Built-in packs are skipped: the user cannot edit a pack, whichever release of a CRD is given.
bool policy_files_lint(Arena *arena, LoadedPolicies *policies, const ClusterView *view,
                       Diag *diag) {
    FileView state = {.cluster = policies->cluster};
    ClusterView files = file_view(&state);
    MapBuilder places = {.arena = arena};
    for (size_t i = 0; i < policy_set_count(policies->set); i++) {
        const Policy *policy = policy_set_at(policies->set, i);
        bool is_in_pack = false;
        for (size_t j = 0; j < policies->pack_document_count; j++)
            is_in_pack |= value_same(policies->documents.items[j].value, policy->document.value);
        if (!is_in_pack &&
            !lint_policy(arena, policy, view ? view : &files, &places, &policies->warnings))
            return diag_no_memory(diag);
    }
    return true;
}

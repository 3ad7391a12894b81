#include "source/files.h"

#include "host/files.h"
#include "policy/pack/pack.h"
#include "source/objects.h"

static bool load_pack(Arena *arena, const PolicyFiles *choice, Str name, LoadedPolicies *out,
                      Diag *diag) {
    Pack pack;
    if (!pack_open(arena, name, &pack, diag) ||
        !pack_fill(arena, &pack, &choice->settings, choice->options.release, diag))
        return false;
    for (size_t i = 0; i < pack.documents.len; i++)
        if (!VEC_PUSH(arena, &out->documents, pack.documents.items[i]))
            return diag_no_memory(diag);
    return !pack.notice.len || VEC_PUSH(arena, &out->notices, pack.notice) || diag_no_memory(diag);
}

static bool load_packs(Arena *arena, const PolicyFiles *choice, LoadedPolicies *out, Diag *diag) {
    for (size_t i = 0; i < choice->packs.len; i++) {
        StrVec earlier = {.items = choice->packs.items, .len = i};
        if (!str_vec_has(&earlier, choice->packs.items[i]) &&
            !load_pack(arena, choice, choice->packs.items[i], out, diag))
            return false;
    }
    out->pack_document_count = out->documents.len;
    return pack_check_assignments(arena, &choice->settings, &choice->packs, diag);
}

// Sorts what the --policy paths hold into policies and `objects`.
static bool load_policy_files(Arena *arena, const StrVec *paths, LoadedPolicies *out,
                              NodeVec *objects, Diag *diag) {
    NodeVec read = {0};
    for (size_t i = 0; i < paths->len; i++)
        if (!objects_read(arena, paths->items[i], &read, &out->warnings, diag))
            return false;
    size_t before = out->documents.len;
    for (size_t i = 0; i < read.len; i++) {
        bool is_policy = policy_is_document(read.items[i].value);
        NodeVec *home = is_policy ? &out->documents : objects;
        if (!VEC_PUSH(arena, home, read.items[i]))
            return diag_no_memory(diag);
    }
    if (paths->len == 0 || out->documents.len > before)
        return true;
    // This also keeps a reload from taking a file that is being rewritten for "enforce nothing".
    diag_set_fix(diag, "--policy takes ValidatingAdmissionPolicy and MutatingAdmissionPolicy "
                       "objects with their bindings");
    return diag_fail(diag, NO_SPAN, "there is no policy in %.*s%s",
                     STR_ARG(file_display_name(paths->items[0])),
                     paths->len > 1 ? " or in the other --policy paths" : "");
}

bool policy_files_load(Arena *arena, const PolicyFiles *choice, LoadedPolicies *out, Diag *diag) {
    *out = (LoadedPolicies){0};
    NodeVec objects = {0};
    if (!load_packs(arena, choice, out, diag) ||
        !load_policy_files(arena, &choice->policy_paths, out, &objects, diag))
        return false;
    for (size_t i = 0; i < choice->with_paths.len; i++)
        if (!objects_read(arena, choice->with_paths.items[i], &objects, &out->warnings, diag))
            return false;
    out->objects = objects;
    return policy_set_load(arena, &out->documents, &choice->options, &out->set, &out->warnings,
                           diag) &&
           file_cluster_build(arena, &objects, &out->cluster, diag) &&
           (!arena->exhausted || diag_no_memory(diag));
}

#include "source/files.h"

#include "host/files.h"
#include "offline/context_document.h"
#include "policy/dialect/dialect.h"
#include "policy/pack/pack.h"
#include "source/fixtures.h"
#include "source/objects.h"

static bool load_pack(Arena *arena, const PolicyFiles *files, Str name, LoadedPolicies *out,
                      Diag *diag) {
    Pack pack;
    if (!pack_open(arena, name, &pack, diag) ||
        !pack_fill(arena, &pack, &files->settings, files->options.release, diag))
        return false;
    for (size_t i = 0; i < pack.documents.len; i++)
        if (!VEC_PUSH(arena, &out->documents, pack.documents.items[i]))
            return diag_no_memory(diag);
    return !pack.notice.len || VEC_PUSH(arena, &out->notices, pack.notice) || diag_no_memory(diag);
}

static bool load_packs(Arena *arena, const PolicyFiles *files, LoadedPolicies *out, Diag *diag) {
    for (size_t i = 0; i < files->packs.len; i++) {
        StrVec earlier = {.items = files->packs.items, .len = i};
        if (!str_vec_has(&earlier, files->packs.items[i]) &&
            !load_pack(arena, files, files->packs.items[i], out, diag))
            return false;
    }
    out->pack_document_count = out->documents.len;
    return pack_check_assignments(arena, &files->settings, &files->packs, diag);
}

// Reads the --policy paths. Documents that are neither policies nor bindings go to `objects`.
static bool load_policy_files(Arena *arena, const StrVec *paths, LoadedPolicies *out,
                              NodeVec *objects, Diag *diag) {
    NodeVec read = {0}, tests = {0};
    for (size_t i = 0; i < paths->len; i++)
        if (!objects_read_with_tests(arena, paths->items[i], &read, &tests, &out->warnings, diag))
            return false;
    if (!fixtures_remove(arena, &tests, paths, &read) ||
        !fixtures_remove_constraints(arena, &tests, paths, &read, &out->warnings))
        return diag_no_memory(diag);
    size_t before = out->documents.len;
    for (size_t i = 0; i < read.len; i++) {
        const PolicyDialect *dialect = policy_dialect_of(read.items[i].value);
        NodeVec *destination = dialect ? &out->documents : objects;
        out->has_other_engines |= dialect && !dialect->is_in_tree;
        if (!VEC_PUSH(arena, destination, read.items[i]))
            return diag_no_memory(diag);
    }
    if (paths->len == 0 || out->documents.len > before)
        return true;
    // This error also protects a reload: a file that is empty for a moment, while it is being
    // rewritten, must not switch all policies off.
    diag_set_fix(diag, "--policy takes ValidatingAdmissionPolicy and MutatingAdmissionPolicy "
                       "objects with their bindings, and the CEL policies of other engines");
    return diag_fail(diag, NO_SPAN, "there is no policy in %.*s%s",
                     STR_ARG(file_display_name(paths->items[0])),
                     paths->len > 1 ? " or in the other --policy paths" : "");
}

bool policy_files_load_set(Arena *arena, const PolicyFiles *files, LoadedPolicies *out,
                           Diag *diag) {
    PolicyOptions options = files->options;
    options.lacks_images = options.is_for_cluster;
    for (size_t i = 0; i < out->objects.len && options.lacks_images; i++)
        options.lacks_images = !context_document_is(out->objects.items[i].value);
    if (files->lists_failures && out->has_other_engines)
        options.skipping = POLICY_SKIP_ANY;
    if (policy_set_load(arena, &out->documents, &options, &out->set, &out->warnings, diag))
        return true;
    if (diag->code == DIAG_UNSUPPORTED)
        diag_set_fix(diag,
                     "%.*s%s--skip-unsupported leaves such policies out, and `usher check -p` "
                     "with no objects lists them all",
                     STR_ARG(str_copy(arena, str_from(diag->fix))), diag->fix[0] ? ". " : "");
    return false;
}

bool policy_files_load(Arena *arena, const PolicyFiles *files, LoadedPolicies *out, Diag *diag) {
    *out = (LoadedPolicies){0};
    NodeVec objects = {0};
    if (!load_packs(arena, files, out, diag) ||
        !load_policy_files(arena, &files->policy_paths, out, &objects, diag))
        return false;
    for (size_t i = 0; i < files->with_paths.len; i++)
        if (!objects_read(arena, files->with_paths.items[i], &objects, &out->warnings, diag))
            return false;
    out->objects = objects;
    return policy_files_load_set(arena, files, out, diag) &&
           file_cluster_build(arena, &objects, &out->cluster, diag) &&
           (!arena->exhausted || diag_no_memory(diag));
}

#include "source/files.h"

#include "host/files.h"
#include "k8s/lookup.h"
#include "offline/context_document.h"
#include "policy/dialect/dialect.h"
#include "policy/pack/pack.h"
#include "source/fixtures.h"
#include "source/objects.h"
#include "source/skipped.h"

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

static void advise_if_template(Diag *error) {
    const Source *file = error->span.source;
    if (file && !error->fix[0] && str_contains(file->name, STR("templates/")) &&
        str_contains(file->text, STR("{{")))
        diag_set_fix(error, "if this is a Helm chart, give usher what it renders: "
                            "helm template CHART > policies.yaml");
}

static bool read_policy_paths(Arena *arena, const StrVec *paths, FolderContents *read,
                              DiagVec *warnings, Diag *diag) {
    for (size_t i = 0; i < paths->len; i++) {
        if (!objects_read_all(arena, paths->items[i], read, warnings, diag)) {
            advise_if_template(diag);
            return false;
        }
    }
    for (size_t i = 0; read->errors && i < read->errors->len; i++)
        advise_if_template(&read->errors->items[i]);
    return (fixtures_remove(arena, &read->tests, paths, &read->objects) &&
            fixtures_remove_constraints(arena, &read->tests, paths, &read->objects, warnings) &&
            fixtures_warn_of_exceptions(arena, &read->tests, paths, &read->objects, warnings)) ||
           diag_no_memory(diag);
}

// Reads the --policy paths. Documents that are neither policies nor bindings go to `objects`.
static bool load_policy_files(Arena *arena, const PolicyFiles *files, LoadedPolicies *out,
                              NodeVec *objects, Diag *diag) {
    const StrVec *paths = &files->policy_paths;
    FolderContents read = {.errors = files->lists_failures ? &out->errors : NULL};
    if (!read_policy_paths(arena, paths, &read, &out->warnings, diag))
        return false;
    size_t before = out->documents.len;
    for (size_t i = 0; i < read.objects.len; i++) {
        const PolicyDialect *dialect = policy_dialect_of(read.objects.items[i].value);
        NodeVec *destination = dialect ? &out->documents : objects;
        out->has_other_engines |= dialect && !dialect->is_in_tree;
        if (!VEC_PUSH(arena, destination, read.objects.items[i]))
            return diag_no_memory(diag);
    }
    if (out->errors.len > 0 && !out->has_other_engines) {
        *diag = out->errors.items[0];
        return false;
    }
    if (out->has_other_engines && !skipped_sum_up(arena, &read, &out->documents, &out->warnings))
        return diag_no_memory(diag);
    if (paths->len == 0 || out->documents.len > before)
        return true;
    // This error also protects a reload: a file that is empty for a moment, while it is being
    // rewritten, must not switch all policies off.
    diag_set_fix(diag, "usher takes ValidatingAdmissionPolicy and MutatingAdmissionPolicy "
                       "objects with their bindings, and the CEL policies of other engines");
    return diag_fail(diag, NO_SPAN, "there is no policy in %.*s%s",
                     STR_ARG(file_display_name(paths->items[0])),
                     paths->len > 1 ? " or in the other paths" : "");
}

bool policy_files_load_set(Arena *arena, const PolicyFiles *files, LoadedPolicies *out,
                           Diag *diag) {
    PolicyOptions options = files->options;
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

// ---- The cluster that the files describe ----

static bool reads_kind(const Policy *policy, Gvk gvk) {
    for (size_t i = 0; i < policy->lookups.len; i++) {
        // A lookup that names a custom resource by its plural may mean any kind of that group.
        Gvk wanted = lookup_kind(&policy->lookups.items[i]);
        if (str_eq(wanted.group, gvk.group) && (!wanted.kind.len || str_eq(wanted.kind, gvk.kind)))
            return true;
    }
    return str_eq(policy->param_kind.group, gvk.group) && str_eq(policy->param_kind.kind, gvk.kind);
}

static bool is_needed(const PolicySet *set, Value object) {
    Gvk gvk = gvk_of(object);
    bool is_read = context_document_is(object) || gvk_eq(gvk, NAMESPACE_KIND) ||
                   str_is_one_of(gvk.group, "apiextensions.k8s.io rbac.authorization.k8s.io");
    for (size_t i = 0; i < policy_set_count(set) && !is_read; i++)
        is_read = reads_kind(policy_set_at(set, i), gvk);
    return is_read;
}

// The users of other engines keep sample manifests beside their policies. Those often share a name
// or are invalid on purpose, so no cluster could hold them. The first `beside_count` objects are
// from the policy paths.
static bool build_cluster(Arena *arena, LoadedPolicies *out, size_t beside_count, Diag *diag) {
    if (file_cluster_build(arena, &out->objects, &out->cluster, diag))
        return true;
    if (!out->has_other_engines || diag->code == DIAG_NO_MEMORY)
        return false;
    Diag warning = *diag;
    *diag = (Diag){0};
    diag_set(&warning, warning.span,
             "%s; so of the objects beside the policies, usher takes only "
             "those that a policy reads",
             warning.message);
    diag_set_fix(&warning, "keep sample manifests outside the --policy paths");
    NodeVec needed = {0};
    for (size_t i = 0; i < out->objects.len; i++)
        if (i >= beside_count || is_needed(out->set, out->objects.items[i].value))
            (void)VEC_PUSH(arena, &needed, out->objects.items[i]);
    return file_cluster_build(arena, &needed, &out->cluster, diag) &&
           (VEC_PUSH(arena, &out->warnings, warning) || diag_no_memory(diag));
}

// Makes the failure in *diag one of the listed errors, if the caller has asked for a list.
static bool list_failure(Arena *arena, const PolicyFiles *files, LoadedPolicies *out, Diag *diag) {
    if (!files->lists_failures || !out->has_other_engines || !VEC_PUSH(arena, &out->errors, *diag))
        return false;
    *diag = (Diag){0};
    return file_cluster_build(arena, &(NodeVec){0}, &out->cluster, diag);
}

bool policy_files_load(Arena *arena, const PolicyFiles *files, LoadedPolicies *out, Diag *diag) {
    *out = (LoadedPolicies){0};
    NodeVec objects = {0};
    if (!load_packs(arena, files, out, diag) ||
        !load_policy_files(arena, files, out, &objects, diag))
        return false;
    size_t beside_count = objects.len;
    for (size_t i = 0; i < files->with_paths.len; i++)
        if (!objects_read(arena, files->with_paths.items[i], &objects, &out->warnings, diag))
            return false;
    out->objects = objects;
    return policy_files_load_set(arena, files, out, diag) &&
           (build_cluster(arena, out, beside_count, diag) ||
            list_failure(arena, files, out, diag)) &&
           (!arena->exhausted || diag_no_memory(diag));
}

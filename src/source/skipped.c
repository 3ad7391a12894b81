#include "source/skipped.h"

#include "data/build.h"
#include "host/files.h"
#include "source/fixtures.h"
#include "source/source.h"

static Value index_sources(Arena *arena, const NodeVec *documents) {
    MapBuilder indexes = {.arena = arena};
    for (size_t i = 0; i < documents->len; i++)
        map_put(&indexes, span_source_key(documents->items[i].span), value_int((int64_t)i));
    return map_finish(&indexes);
}

static void reword(Node document, Diag *warning) {
    Str name = file_name_of(document.span.source->name);
    bool is_kustomization = str_has_prefix(name, STR("kustomization."));
    // Nobody meant these as objects, so advice on how to make them so would mislead.
    if (is_kustomization || str_has_prefix(name, STR("artifacthub-")) || str_is(name, "Chart.yaml"))
        warning->fix[0] = '\0';
    if (!is_kustomization)
        return;
    // Teams turn a library's Audit into Deny with a patch, so the files as written may allow more.
    for (size_t i = 0; i < value_member_count(document.value); i++) {
        Str key = value_str(document.value.members[i].key);
        if (!str_is_one_of(key, "patches patchesStrategicMerge patchesJson6902 replacements "
                                "components transformers namespace helmCharts"))
            continue;
        diag_set_code(warning, warning->code, node_get(document, key).key_span,
                      "skipped: usher takes the policies as they are written, without this "
                      "kustomization's `%.*s`",
                      STR_ARG(key));
        diag_set_fix(warning,
                     "give usher what it builds: kubectl kustomize FOLDER > policies.yaml");
        return;
    }
}

bool skipped_sum_up(Arena *arena, const FolderContents *contents, const NodeVec *policies,
                    DiagVec *warnings) {
    NodeVec foreign = {0};
    for (size_t i = 0; i < contents->foreign.len; i++)
        (void)VEC_PUSH(arena, &foreign, contents->foreign.items[i]);
    size_t *repeats = ARENA_NEW(arena, size_t, warnings->len + 1);
    if (!repeats || !fixtures_remove(arena, &contents->tests, &(StrVec){0}, &foreign))
        return false;
    Value with_policies = index_sources(arena, policies), indexes = index_sources(arena, &foreign);
    MapBuilder firsts = {.arena = arena}; // from a file's name and a message to the warning kept
    size_t kept = 0;
    for (size_t i = 0; i < warnings->len; i++) {
        Diag warning = warnings->items[i];
        Value source = span_source_key(warning.span), index = value_find(indexes, source);
        if (warning.code == DIAG_SKIPPED_DOCUMENT &&
            !value_exists(value_find(with_policies, source))) {
            if (!value_exists(index))
                continue;
            reword(foreign.items[index.integer], &warning);
            Value key = value_string(str_format(arena, "%.*s/%s",
                                                STR_ARG(file_name_of(warning.span.source->name)),
                                                warning.message));
            Value first = map_find(&firsts, key);
            if (value_exists(first)) {
                repeats[first.integer]++;
                continue;
            }
            map_put(&firsts, key, value_int((int64_t)kept));
        }
        warnings->items[kept++] = warning;
    }
    warnings->len = kept;
    for (size_t i = 0; i < kept; i++) {
        Diag *warning = &warnings->items[i];
        if (repeats[i] > 0)
            diag_set_code(warning, warning->code, warning->span,
                          "%s (and %zu more in files called %.*s)", warning->message, repeats[i],
                          STR_ARG(file_name_of(warning->span.source->name)));
    }
    return !arena->exhausted;
}

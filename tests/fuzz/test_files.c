// A folder for `usher test`, with test files of any format: a map from each file's name to the list
// of its documents, or to its text. The folder is also loaded as `usher check` loads policies.
#include "data/documents.h"
#include "data/json.h"
#include "host/files.h"
#include "host/time_zones.h"
#include "policy_test/runner.h"
#include "support/fuzz.h"
#include "support/mutate.h"

static Value folder;
static Buf *outcome;

// ---- Stand-ins for the layer `host`, so that no path in the input is ever opened ----

static bool is_folder(Str path) {
    return path.len == 0 || str_is(path, ".") || str_is(path, "./");
}

static Value find_file(Str path) {
    str_take_prefix(&path, STR("./"));
    return value_get(folder, path);
}

Str time_zones_find(Str name) {
    (void)name;
    return STR("");
}

bool file_stat(Str path, struct stat *out) {
    *out = (struct stat){.st_mode = is_folder(path) ? S_IFDIR : S_IFREG};
    str_take_prefix(&path, STR("./"));
    out->st_ino = fuzz_hash(path);
    return S_ISDIR(out->st_mode) || value_exists(find_file(path));
}

bool file_list_manifests_shallow(Arena *arena, Str path, StrVec *out, Diag *diag) {
    for (size_t i = 0; is_folder(path) && i < value_member_count(folder); i++)
        if (!VEC_PUSH(arena, out, value_str(folder.members[i].key)))
            return diag_no_memory(diag);
    return is_folder(path) || diag_fail(diag, NO_SPAN, "cannot read %.*s", STR_ARG(path));
}

bool file_list_manifests(Arena *arena, Str path, StrVec *out, DiagVec *warnings, Diag *diag) {
    (void)warnings;
    if (!value_exists(find_file(path)))
        return file_list_manifests_shallow(arena, path, out, diag);
    return VEC_PUSH(arena, out, path) || diag_no_memory(diag);
}

bool file_list_manifests_with_hidden(Arena *arena, Str path, const char *name, StrVec *out,
                                     DiagVec *warnings, Diag *diag) {
    (void)name;
    return file_list_manifests(arena, path, out, warnings, diag);
}

bool file_read_documents_lenient(Arena *arena, Str path, NodeVec *out, DiagVec *faults,
                                 Diag *diag) {
    Value file = find_file(path);
    if (!value_exists(file))
        return diag_fail(diag, NO_SPAN, "cannot read %.*s", STR_ARG(path));
    Buf text = buf_in(arena);
    buf_add(&text, value_str(file));
    for (size_t i = 0; i < value_item_count(file); i++) {
        json_write(&text, file.items[i], JSON_COMPACT);
        buf_add_char(&text, '\n');
    }
    return documents_read_lenient(arena, path, buf_str(&text), DOCUMENTS_FLATTEN_LISTS, out, faults,
                                  diag) &&
           (fuzz_are_small(out) || diag_fail(diag, NO_SPAN, "too large"));
}

bool file_read_documents(Arena *arena, Str path, NodeVec *out, Diag *diag) {
    return file_read_documents_lenient(arena, path, out, NULL, diag);
}

// ---- The commands ----

static void note_problem(const Diag *diag) {
    buf_add(outcome, require_described(outcome->arena, diag));
}

static void run_tests(Arena *arena, const StrVec *paths, PolicyOptions policy) {
    TestResults results = {
        .coverage = coverage_make(arena), .on_error = note_problem, .on_warning = note_problem};
    runner_run(paths, &(TestOptions){policy, .traces = true}, &results);
    if (arena->exhausted)
        return;
    Buf json = buf_in(arena);
    results_write_json(&json, &results);
    require_json(arena, "the results", buf_str(&json));
    results_write_junit(outcome, &results);
    results_write_text(outcome, &results, true);
}

static void load_policies(Arena *arena, const StrVec *paths, PolicyOptions policy) {
    LoadedPolicies policies = {0};
    Diag diag = {0};
    if (!policy_files_load(arena, &(PolicyFiles){.policy_paths = *paths, .options = policy},
                           &policies, &diag))
        note_problem(&diag);
    for (size_t i = 0; i < policies.warnings.len; i++)
        note_problem(&policies.warnings.items[i]);
}

Str fuzz_one(Arena *arena, Str input) {
    NodeVec documents = {0};
    if (!documents_read(arena, STR("input"), input, DOCUMENTS_AS_WRITTEN, &documents, &(Diag){0}) ||
        documents.len != 1 || !fuzz_are_small(&documents))
        return STR("");
    Buf text = buf_in(arena);
    folder = documents.items[0].value;
    outcome = &text;
    StrVec paths = {(Str[]){STR(".")}, 1};
    PolicyOptions policy = {.skipping =
                                input.len % 2 ? POLICY_SKIP_UNSUPPORTED : POLICY_SKIP_NOTHING};
    run_tests(arena, &paths, policy);
    load_policies(arena, &paths, policy);
    outcome = NULL;
    return buf_str(&text);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return mutate_documents(data, size, max_size, seed);
}

#include "policy_test/runner.h"

#include "host/files.h"
#include "policy_test/format.h"
#include "source/objects.h"

// The limit of the arena for a test file with its policies, and of the arena for one test.
#define MEMORY_LIMIT (1024 * MIB)

// The first that claims a document runs it.
static const TestFormat *const formats[] = {
    &policy_test_format,
    &kyverno_test_format,
    &gator_test_format,
    NULL,
};

static const TestFormat *format_of(Node document) {
    const TestFormat *const *format = formats;
    while (*format && !(*format)->claims(document))
        format++;
    return *format;
}

bool test_format_claims_broken(const Diag *error) {
    for (const TestFormat *const *format = formats; error->span.source && *format; format++)
        if ((*format)->claims_broken(error->span.source))
            return true;
    return false;
}

// A folder may hold any YAML, and templates that do not parse. A file named on the command line
// must hold tests, and so must one that has the name of a test.
static void run_file(TestRun *run, Str path, bool is_named) {
    NodeVec documents = {0};
    Diag diag = {0};
    Str file = file_display_name(path);
    bool is_whole = file_read_documents(&run->file, path, &documents, &diag);
    size_t suites = 0;
    for (size_t i = 0; i < documents.len; i++) {
        const TestFormat *format = format_of(documents.items[i]);
        if (!format)
            continue;
        TestSuite suite = suite_make(path, documents.items[i]);
        format->run(run, &suite);
        arena_reset(&run->test);
        suites++;
    }
    if (is_whole && suites == 0 && (is_named || str_has_suffix(path, STR(KYVERNO_TEST_FILE)))) {
        diag_set(&diag, NO_SPAN, "%.*s holds no test", STR_ARG(file));
        if (is_named)
            diag_set_fix(&diag, "name a folder, or a file with `kind: PolicyTest`");
        test_report_error(run->results, file, &diag);
    } else if (!is_whole && (is_named || !diag.span.source || test_format_claims_broken(&diag))) {
        test_report_error(run->results, file, &diag);
    }
}

// `seen` holds the files that have been run.
static void run_path(TestRun *run, Str path, MapBuilder *seen) {
    StrVec files = {0};
    DiagVec warnings = {0};
    Diag diag = {0};
    // Kyverno's library keeps its tests in hidden folders.
    if (!file_list_manifests_with_hidden(seen->arena, path, KYVERNO_TEST_FILE, &files, &warnings,
                                         &diag))
        test_report_error(run->results, path, &diag);
    test_run_warn(run, &warnings);
    for (size_t i = 0; i < files.len; i++) {
        Str file = files.items[i];
        bool is_named = str_eq(file, path);
        if (str_is(path, "."))
            str_take_prefix(&file, STR("./"));
        if (value_exists(map_find(seen, value_string(file))))
            continue;
        map_put(seen, value_string(file), value_null());
        run_file(run, file, is_named);
        arena_reset(&run->file);
    }
}

void runner_run(const StrVec *paths, const TestOptions *options, TestResults *out) {
    TestRun run = {.options = options,
                   .results = out,
                   .file = arena_make(MEMORY_LIMIT),
                   .test = arena_make(MEMORY_LIMIT),
                   .warned.arena = out->coverage.arena};
    MapBuilder seen = {.arena = out->coverage.arena};
    for (size_t i = 0; i < paths->len; i++)
        run_path(&run, paths->items[i], &seen);
    arena_free(&run.file);
    arena_free(&run.test);
}

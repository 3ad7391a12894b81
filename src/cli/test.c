// cli/test.c: `usher test`. The work is in policy_test/, starting at runner.h.
#include "cel/lib/regex/pattern.h"
#include "cli/commands.h"
#include "cli/flags/images.h"
#include "cli/flags/policy.h"
#include "cli/flags/request.h"
#include "policy_test/runner.h"

typedef enum {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_JUNIT,
} OutputFormat;

static const char *const format_names[] = {"text", "json", "junit", NULL};

// clang-format off
static const Flag run_flags[] = {
    {"run", 0, "REGEX", "Run only the tests whose name has a match"},
    {"require-coverage", 0, NULL, "Fail unless the tests make every validation fail and every "
                                  "mutation change an object"},
    {"skip-unsupported", 0, NULL, "Leave out, with a warning, each policy of another engine that "
                                  "usher cannot run, and skip that engine's tests of it"},
    {NULL},
};

static const Flag output_flags[] = {
    {"output", 'o', "text|json|junit", "The format (default: text)"},
    {"verbose", 'v', NULL, "List the tests that pass, too"},
    {"trace", 0, NULL, "For a test that fails, show why each policy matched or not, and the values "
                       "inside a failed expression"},
    {NULL},
};
// clang-format on

static bool read_pattern(const Args *args, const Regex **out, Diag *diag) {
    if (!args_has(args, "run"))
        return true;
    if (args_has(args, "require-coverage"))
        return diag_fail(diag, NO_SPAN, "--require-coverage needs all the tests: leave out --run");
    return regex_pattern_compile(args->arena, args_text(args, "run", ""), out, diag) ||
           diag_fail(diag, NO_SPAN, "--run: %s", diag->message);
}

static bool read_options(const Args *args, TestOptions *out, Diag *diag) {
    PolicyFiles flags;
    if (!policy_flags_read(args, &flags, diag))
        return false;
    *out =
        (TestOptions){flags.options, request_flags_read(args), .traces = args_has(args, "trace")};
    return read_pattern(args, &out->names, diag) && online_flags_open(args, &out->registries, diag);
}

// A run with no tests must not look like a run in which all tests passed.
static void fail_if_no_test_ran(const Args *args, const StrVec *paths, TestResults *results) {
    if (results->tests.len > results->counts[TEST_SKIPPED])
        return;
    Diag diag = {0};
    if (results->tests.len) {
        diag_set(&diag, NO_SPAN, "every test was skipped");
    } else if (results->left_out) {
        diag_set(&diag, NO_SPAN, "no test's name matches --run '%s'",
                 args_text(args, "run", "").ptr);
        diag_set_fix(&diag, "'usher test --verbose' lists them");
    } else {
        diag_set(&diag, NO_SPAN, "there is no test in '%.*s'%s", STR_ARG(paths->items[0]),
                 paths->len > 1 ? " or in the other paths" : "");
        diag_set_fix(&diag, "a test file starts with `apiVersion: usher.internal/v1` and "
                            "`kind: PolicyTest`");
    }
    test_report_error(results, paths->items[0], &diag);
}

static ExitStatus status_of(const TestResults *results) {
    if (results->counts[TEST_BROKEN])
        return EXIT_ERROR;
    const Coverage *coverage = &results->coverage;
    bool lacks_coverage = results->requires_coverage &&
                          coverage_count(coverage, COVERAGE_TRIGGERED) < coverage->rules.len;
    return results->counts[TEST_FAILED] || lacks_coverage ? EXIT_FINDINGS : EXIT_OK;
}

static ExitStatus run(const Args *args) {
    TestOptions options;
    size_t format = FORMAT_TEXT;
    Diag diag = {0};
    if (!args_choice(args, "output", format_names, &format, &diag) ||
        !read_options(args, &options, &diag))
        return command_fail(&diag);
    StrVec paths = args->operands.len ? args->operands : (StrVec){(Str[]){STR(".")}, 1};
    TestResults results = {.coverage = coverage_make(args->arena),
                           .requires_coverage = args_has(args, "require-coverage"),
                           .on_error = command_print_error,
                           .on_warning = command_warn};
    runner_run(&paths, &options, &results);
    fail_if_no_test_ran(args, &paths, &results);

    Buf text = buf_in(args->arena);
    if (format == FORMAT_JSON)
        results_write_json(&text, &results);
    else if (format == FORMAT_JUNIT)
        results_write_junit(&text, &results);
    else
        results_write_text(&text, &results, args_has(args, "verbose"));
    text.failed |= args->arena->exhausted;
    return command_print(&text, &diag) ? status_of(&results) : command_fail(&diag);
}

const Command test_command = {
    .name = "test",
    .operands = "[PATH...]",
    .summary = "Run the tests of policies, with no cluster",
    .description =
        "Runs the PolicyTest documents in each file, or below each folder (default: this one), and "
        "lists the validations and mutations that no test reached. A test file tests the policies "
        "beside it, unless it names others. Each test sends an object through admission, as "
        "'usher check' does, and says what it expects:\n\n"
        "  apiVersion: usher.internal/v1\n"
        "  kind: PolicyTest\n"
        "  tests:\n"
        "    - name: the tag latest is denied\n"
        "      object: pod.yaml\n"
        "      set:\n"
        "        spec.containers[0].image: nginx:latest\n"
        "      expect: {allowed: false, messageContains: latest}\n\n"
        "It also runs kyverno-test.yaml files and gator Suites, as they are.\n\n"
        "Exits 0 if all pass, 1 if one fails, and 2 if a test or a policy is bad or no test ran.",
    .examples = "usher test policies/\n"
                "usher test policies/ --run 'update' --trace\n"
                "usher test policies/ --require-coverage -o junit > report.xml\n",
    .groups = (const FlagGroup[]){{"Tests", run_flags},
                                  {NULL, RELEASE_FLAGS},
                                  ONLINE_FLAG_GROUPS,
                                  {"Output", output_flags},
                                  {NULL}},
    .run = run,
};

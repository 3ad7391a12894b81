// cli/convert.c: `usher convert`. policy/convert/convert.h does the work.
#include "policy/convert/convert.h"
#include "base/printable.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/flags/policy.h"
#include "host/clock.h"
#include "k8s/request.h"
#include "policy/mode.h"

#include <stdio.h>

typedef struct {
    Arena *arena;
    bool skips_unsupported;
    Buf documents;
    StrVec general;
    size_t counts[CONVERSION_REFUSED + 1], policy_count;
    bool has_errors;
} ConvertOutput;

// Names and messages come from the user's files, and must not end the comment.
static void add_comment(Buf *out, const char *lead, Str text) {
    buf_printf(out, "# %s", lead);
    utf8_add_printable(out, text);
    buf_add_char(out, '\n');
}

static void print_note(const Conversion *entry, const Diag *note) {
    Diag warning = {0};
    diag_set(&warning, note->span, "the %.*s changes: %s", STR_ARG(entry->title), note->message);
    command_warn(&warning);
}

static void add_policies(ConvertOutput *out, const Conversion *entry) {
    // The copies of a policy mostly have the same changes, which standard error shows once.
    StrVec shown = {0};
    for (size_t i = 0; i < entry->policies.len; i++) {
        const ConvertedPolicy *policy = &entry->policies.items[i];
        buf_add_cstr(&out->documents, out->policy_count++ ? "---\n" : "");
        add_comment(&out->documents, "From the ", entry->title);
        for (size_t j = 0; j < policy->notes.len; j++) {
            Str text = str_from(policy->notes.items[j].message);
            add_comment(&out->documents, "Changed: ", text);
            if (!str_vec_has(&shown, text) && VEC_PUSH(out->arena, &shown, text))
                print_note(entry, &policy->notes.items[j]);
        }
        for (size_t j = 0; j < policy->general.len; j++)
            str_vec_add_unique(out->arena, &out->general, policy->general.items[j]);
        buf_add(&out->documents, policy->yaml);
    }
}

static void print_left_out(ConvertOutput *out, const Conversion *entry, Buf *header) {
    Diag cause = entry->cause;
    bool has_no_effect = entry->outcome == CONVERSION_NO_EFFECT;
    diag_set(&cause, cause.span, "the %.*s %s: %s", STR_ARG(entry->title),
             has_no_effect ? "is left out" : "cannot move", entry->cause.message);
    add_comment(header, "Missing: ", str_from(cause.message));
    if (has_no_effect || (out->skips_unsupported && entry->cause.code == DIAG_UNSUPPORTED)) {
        command_warn(&cause);
    } else {
        command_print_error(&cause);
        out->has_errors = true;
    }
}

// The user is about to give the document to the API server as it is.
static void warn_of_mode(const Conversion *entry) {
    Diag warning = {.fix = "give a validation's binding `validationActions: [Warn]`, and leave a "
                           "mutation with usher until it is enforced"};
    diag_set(&warning, entry->cause.span,
             "the %.*s is in warn mode, which the API server would ignore", STR_ARG(entry->title));
    command_warn(&warning);
}

static void print_summary(const ConvertOutput *out) {
    const size_t *counts = out->counts;
    size_t moved = counts[CONVERSION_PRINTED] + counts[CONVERSION_MERGED];
    size_t total = moved + counts[CONVERSION_NO_EFFECT] + counts[CONVERSION_REFUSED];
    for (size_t i = 0; i < out->general.len; i++)
        fprintf(stderr, "%s- %.*s.\n", i ? "" : "Changes that are not listed for each policy:\n",
                STR_ARG(out->general.items[i]));
    fprintf(stderr, "Converted %zu of %zu %s to %zu native %s", moved, total,
            total == 1 ? "document" : "documents", out->policy_count,
            out->policy_count == 1 ? "policy" : "policies");
    if (counts[CONVERSION_REFUSED] > 0)
        fprintf(stderr, "; %zu cannot move", counts[CONVERSION_REFUSED]);
    if (counts[CONVERSION_NATIVE] > 0)
        fprintf(stderr, "; %zu more already native, and not printed", counts[CONVERSION_NATIVE]);
    fputs(".\n", stderr);
}

static bool print_all(ConvertOutput *out, const ConversionVec *entries, Diag *diag) {
    Buf text = buf_in(out->arena);
    for (size_t i = 0; i < entries->len; i++) {
        const Conversion *entry = &entries->items[i];
        out->counts[entry->outcome]++;
        if (entry->outcome == CONVERSION_NO_EFFECT || entry->outcome == CONVERSION_REFUSED)
            print_left_out(out, entry, &text);
        if (entry->outcome == CONVERSION_NATIVE && policy_document_warns(entry->document.value))
            warn_of_mode(entry);
        add_policies(out, entry);
    }
    for (size_t i = 0; i < out->general.len; i++)
        add_comment(&text, "In general: ", out->general.items[i]);
    buf_add_cstr(&text, "\n");
    buf_add(&text, buf_str(&out->documents));
    if (out->arena->exhausted)
        return diag_no_memory(diag);
    if (out->policy_count > 0 && !command_print(&text, diag))
        return false;
    print_summary(out);
    return true;
}

static bool convert(const Args *args, ConvertOutput *out, Diag *diag) {
    PolicyFiles files;
    if (!policy_flags_read(args, &files, diag))
        return false;
    ConvertOptions options = {
        .policy = files.options,
        .applies_engine_exclusions = !args_has(args, "ignore-engine-exclusions"),
        .now = request_time(clock_unix_nanos()),
    };
    // The release and the selectors are for the output, and have no say in what is read.
    files = (PolicyFiles){.policy_paths = args->operands, .lists_failures = true};
    LoadedPolicies loaded;
    if (!policy_files_load(args->arena, &files, &loaded, diag))
        return false;
    command_warn_all(&loaded.warnings);
    for (size_t i = 0; i < loaded.errors.len; i++)
        command_print_error(&loaded.errors.items[i]);
    out->has_errors |= loaded.errors.len > 0;
    if (!loaded.has_other_engines)
        return diag_fail(diag, NO_SPAN, "there is nothing to convert: every policy is native");
    ConversionVec entries = {0};
    return convert_documents(args->arena, &loaded.documents, loaded.set, &options, &entries,
                             diag) &&
           print_all(out, &entries, diag);
}

static ExitStatus run(const Args *args) {
    ConvertOutput out = {.arena = args->arena,
                         .skips_unsupported = args_has(args, "skip-unsupported"),
                         .documents = buf_in(args->arena)};
    Diag diag = {0};
    return !convert(args, &out, &diag) ? command_fail(&diag)
           : out.has_errors            ? EXIT_ERROR
                                       : EXIT_OK;
}

// clang-format off
static const Flag flags[] = {
    {"skip-unsupported", 0, NULL, "Only warn of each policy that cannot move, and exit with 0"},
    {"ignore-engine-exclusions", 0, NULL, "Also match what the policy's own engine leaves out by "
                                          "default, such as kube-system for Kyverno"},
    {NULL},
};
// clang-format on

const Command convert_command = {
    .name = "convert",
    .operands = "PATH...",
    .summary = "Print Kyverno's and Gatekeeper's policies as native ones",
    .description =
        "Prints the CEL policies of Kyverno and Gatekeeper as ValidatingAdmissionPolicy and "
        "MutatingAdmissionPolicy objects with their bindings, which the API server enforces with "
        "no engine. Copies for workloads (autogen), parameters and PolicyExceptions are written "
        "into them. Policies that are native already are not printed.\n\n"
        "Each change of meaning is a warning, and a comment in the output. Each policy that cannot "
        "move is an error that says why; the others are still printed, and the exit status is "
        "2.\n\n"
        "--kubernetes-version picks the apiVersions of that release; without it, they are v1.",
    .examples = "usher convert policies/ --kubernetes-version 1.34 > native.yaml\n"
                "kubectl get validatingpolicies,policyexceptions -A -o yaml | usher convert -\n",
    .groups = (const FlagGroup[]){{"Flags", flags}, {"The output", SELECTOR_FLAGS}, {NULL}},
    .run = run,
};

// cli/explain/command.c: `usher explain`. The work is in explain/; text.c and json.c print the
// results.
#include "explain/explain.h"

#include "base/printable.h"
#include "cli/commands.h"
#include "cli/explain/output.h"
#include "cli/flags/cluster.h"
#include "cli/flags/images.h"
#include "cli/flags/request.h"
#include "cli/inputs.h"
#include "data/build.h"
#include "host/files.h"
#include "k8s/workload.h"
#include "net/http.h"
#include "offline/dry_run/workload.h"
#include "source/objects.h"

// clang-format off
static const Flag explain_request_flags[] = {
    {"operation", 0, "OPERATION", "CREATE, UPDATE or DELETE (default: CREATE; with --old, or "
                                  "for a live object other than a pod, UPDATE)"},
    {"old", 0, "FILE", "The object as it was (default: the stored one)"},
    {"namespace", 'n', "NAME", "The namespace of objects that name none (default: the context's)"},
    {"as", 0, "USER", "The user who makes the request (default: you)"},
    {"as-group", 0, "GROUP", "A group of that user", .repeats = true},
    {NULL},
};

static const Flag source_flags[] = {
    {"read-only", 0, NULL, "Make no dry run, and send no review to a webhook"},
    {"with", 0, "PATH", "Use no cluster, but these files of webhook configurations, policies, "
                        "Namespaces, params, CRDs and RBAC", .repeats = true},
    {NULL},
};

static const Flag output_flags[] = {
    {"output", 'o', "FORMAT", "text or json (default: text)"},
    {"verbose", 'v', NULL, "Say why each webhook and policy is skipped, not only the near misses"},
    {NULL},
};
// clang-format on

typedef struct {
    Arena *arena;
    ExplainChain chain;
    KubeConfig config;
    ExplainInput request;
    bool as_json, verbose, output_failed;
    size_t explained;
    ListBuilder results, errors;
    ExitStatus status;
} ExplainCommand;

// ---- Flags ----

static bool read_request_flags(const Args *args, ExplainInput *out, Diag *diag) {
    if (args_has(args, "as-group") && !args_has(args, "as"))
        return diag_fail(diag, NO_SPAN, "--as-group needs --as");
    if (args_has(args, "as") || args_has(args, "with"))
        out->user_info = request_flags_read(args).user_info;
    out->default_namespace = args_text(args, "namespace", "");
    if (!operation_flag_read(args, &out->operation, diag))
        return false;
    if (!args_has(args, "old"))
        return true;
    NodeVec old = {0};
    DiagVec warnings = {0};
    if (!objects_read(args->arena, args_text(args, "old", ""), &old, &warnings, diag))
        return false;
    if (old.len != 1)
        return diag_fail(diag, NO_SPAN, "--old must hold one object, not %zu", old.len);
    out->old_object = old.items[0].value;
    return true;
}

static bool open_files(const Args *args, ExplainChain *out, Diag *diag) {
    if (args_has(args, "kubeconfig") || args_has(args, "context"))
        return diag_fail(diag, NO_SPAN, "--with uses no cluster, so --%s has no meaning",
                         args_has(args, "context") ? "context" : "kubeconfig");
    LoadedPolicies files;
    PolicyFiles choice = {.with_paths = args_all(args, "with")};
    PreviewRegistries online;
    ImageSource registries;
    if (!policy_files_load(args->arena, &choice, &files, diag) ||
        !online_flags_open(args, &online, diag) ||
        !preview_open_registries(args->arena, &online, files.cluster, (PreviewRehearsal){0},
                                 &registries, diag) ||
        !explain_chain_from_files(args->arena, &files, registries, out, diag))
        return false;
    for (size_t i = 0; i < files.warnings.len; i++)
        command_warn(&files.warnings.items[i]);
    return true;
}

static bool open_impersonating(const ExplainCommand *work, Str user, StrVec groups,
                               KubeSession **out, Diag *diag) {
    Buf headers = buf_in(work->arena);
    for (size_t i = 0; i <= groups.len; i++) {
        Str name = i == 0 ? user : groups.items[i - 1];
        if (name.len == 0 || !http_is_field_value(name))
            return diag_fail(diag, NO_SPAN, "--as and --as-group take a name that can be printed");
        buf_printf(&headers, "Impersonate-%s: %.*s\r\n", i == 0 ? "User" : "Group", STR_ARG(name));
    }
    KubeConfig config = work->config;
    config.impersonation = buf_str(&headers);
    return headers.failed ? diag_no_memory(diag)
                          : kube_session_open(work->arena, &config, out, diag);
}

// Only the dry run impersonates the --as user, who may well have no permission to list webhooks.
static bool open_cluster(const Args *args, ExplainCommand *work, Diag *diag) {
    KubeConfig *config = &work->config;
    ExplainAccess access = {.read_only = args_has(args, "read-only")};
    if (!cluster_flags_read(args, config, diag))
        return false;
    config->stdin_is_taken =
        str_vec_has(&args->operands, STR("-")) || str_is(args_text(args, "old", ""), "-");
    if (work->request.default_namespace.len == 0)
        work->request.default_namespace = config->namespace_name;
    if (!kube_session_open(args->arena, config, &access.session, diag) ||
        !image_flags_open_for_session(args, access.session, &access.images, diag))
        return false;
    access.writer = access.session;
    if (args_has(args, "as") &&
        !open_impersonating(work, args_text(args, "as", ""), args_all(args, "as-group"),
                            &access.writer, diag))
        return false;
    return explain_chain_from_cluster(args->arena, access, &work->chain, diag);
}

// ---- Objects ----

static void on_error(void *self, Str file, const Diag *diag) {
    ExplainCommand *work = self;
    Arena *arena = work->arena;
    work->status = command_fail(diag);
    list_add(&work->errors,
             MAP_OF(arena, FIELD("source", value_string(str_copy(arena, file))),
                    FIELD("message", value_string(str_copy(arena, str_from(diag->message))))));
}

static void on_warning(void *self, const Diag *diag) {
    (void)self;
    command_warn(diag);
}

static void print(ExplainCommand *work, Buf *text) {
    Diag diag = {0};
    text->failed |= work->arena->exhausted;
    work->output_failed = !command_print(text, &diag);
    if (work->output_failed)
        work->status = command_fail(&diag);
}

// The error has no span, because the source line that a span prints may belong to a Secret.
static void fail_object(ExplainCommand *work, Str source, Diag *diag) {
    diag_set(diag, NO_SPAN, "%.*s: %.*s", STR_ARG(source),
             STR_ARG(str_printable(work->arena, str_from(diag->message))));
    on_error(work, source, diag);
}

// False if nothing more can be explained.
static bool explain_object(ExplainCommand *work, Str source, const ExplainInput *request) {
    Arena *arena = work->arena;
    Explanation explanation;
    Diag diag = {0};
    if (!explain(&work->chain, request, &explanation, &diag)) {
        fail_object(work, source, &diag);
        return !arena->exhausted;
    }
    if (work->chain.nothing_listed && explanation.dry_run.fetch.state != KUBE_FETCH_OK)
        work->status = EXIT_ERROR;
    if (explanation.verdict == EXPLAIN_VERDICT_DENIED && work->status == EXIT_OK)
        work->status = EXIT_FINDINGS;
    if (work->as_json) {
        list_add(&work->results, explain_to_value(arena, source, &explanation));
    } else {
        Buf text = buf_in(arena);
        buf_add_cstr(&text, work->explained ? "\n" : "");
        explain_write_text(&text, arena, source, &explanation, work->verbose);
        print(work, &text);
    }
    work->explained++;
    return !work->output_failed;
}

static bool on_input(void *self, const InputDocument *input) {
    ExplainCommand *work = self;
    ExplainInput request = work->request;
    request.document = value_copy(work->arena, input->document.value);
    return explain_object(
        work, str_format(work->arena, "%.*s:%zu", STR_ARG(input->file), input->line), &request);
}

// A workload is often admitted although its pods are not, and only their controller is told.
static void explain_next_pod(ExplainCommand *work, Str source, Value workload) {
    WorkloadPod pod;
    if (!workload_pod(work->arena, node_make(workload, NULL), workload, &pod))
        return;
    ExplainInput request = {.document = pod.pod,
                            .operation = OPERATION_CREATE,
                            .user_info = pod.user_info,
                            .workload = workload_ref_text(work->arena, workload_ref_to(workload))};
    Diag diag = {0};
    if (open_impersonating(work, value_text(pod.user_info, "username"), (StrVec){0},
                           &request.writer, &diag))
        explain_object(work, source, &request);
    else
        fail_object(work, source, &diag);
}

static void explain_live(const Args *args, ExplainCommand *work, Str operand) {
    ExplainInput request = work->request;
    Diag diag = {0};
    if (!explain_read_live(&work->chain, operand,
                           args_has(args, "operation") || args_has(args, "old"), &request, &diag))
        fail_object(work, operand, &diag);
    else if (explain_object(work, operand, &request) && request.operation != OPERATION_DELETE)
        explain_next_pod(work, operand, request.stored);
}

static void on_missing_file(void *self, Str file, const Diag *diag) {
    Diag advised = *diag;
    if (!advised.fix[0])
        diag_set_fix(&advised, "name a file, or a live object as TYPE/NAME, with a type that "
                               "`kubectl api-resources` lists");
    on_error(self, file, &advised);
}

// A file wins over a live object of the same name.
static void explain_operands(const Args *args, ExplainCommand *work) {
    InputHandler files = {.self = work, .input = on_input, .warning = on_warning};
    for (size_t i = 0; i < args->operands.len && !work->output_failed && !work->arena->exhausted;
         i++) {
        Str *operand = &args->operands.items[i];
        bool is_missing = !str_is(*operand, "-") && !file_stat(*operand, &(struct stat){0});
        files.error = is_missing && work->chain.cluster ? on_missing_file : on_error;
        if (is_missing && explain_is_live_name(&work->chain, *operand))
            explain_live(args, work, *operand);
        else
            inputs_read(work->arena, &(StrVec){operand, 1}, &files);
    }
}

static ExitStatus run(const Args *args) {
    static const char *const formats[] = {"text", "json", NULL};
    Arena *arena = args->arena;
    ExplainCommand work = {arena, .results.arena = arena, .errors.arena = arena};
    size_t format = 0;
    Diag diag = {0};
    if (!args_choice(args, "output", formats, &format, &diag) ||
        !read_request_flags(args, &work.request, &diag) ||
        !(args_has(args, "with") ? open_files(args, &work.chain, &diag)
                                 : open_cluster(args, &work, &diag)))
        return command_fail(&diag);
    work.as_json = format == 1;
    work.verbose = args_has(args, "verbose");
    explain_operands(args, &work);
    if (work.explained == 0 && work.status == EXIT_OK)
        on_error(&work, args->operands.items[0],
                 &(Diag){.message = "there is no object to explain"});
    if (work.as_json) {
        Buf text = buf_in(arena);
        explain_write_json(&text, MAP_OF(arena, FIELD("results", list_finish(&work.results)),
                                         FIELD("errors", list_finish(&work.errors))));
        print(&work, &text);
    }
    return work.status;
}

const Command explain_command = {
    .name = "explain",
    .operands = "FILE...",
    .summary = "Show which webhooks and policies an object reaches, and why the others skip it",
    .description =
        "Follows each object through a cluster's admission, in the API server's order. Shows "
        "what each webhook or in-tree policy that is called changes or says. For those that nearly "
        "match, shows the rule, selector term or condition that skips it, and who wrote that. A "
        "server-side dry "
        "run has the last word.\n\n"
        "In place of a FILE, TYPE/NAME is a live object, as kubectl names it. For a workload, the "
        "pod that its "
        "controller would create is followed too. The webhooks of usher are shown as the policies "
        "that they run.\n\n"
        "Nothing is stored, no DELETE is sent, and a Secret's values never leave this machine.\n\n"
        "Exits 1 if an object is denied, and 2 if an input is bad or nothing could be learnt.",
    .examples = "usher explain pod.yaml -n kubeflow\n"
                "usher explain deploy/web -n shop\n"
                "kubectl get deploy web -o yaml | usher explain --operation DELETE -\n"
                "usher explain pod.yaml --with webhooks.yaml --with namespaces.yaml\n",
    .groups = (const FlagGroup[]){{"Request", explain_request_flags},
                                  {"Cluster", cluster_flags},
                                  ONLINE_FLAG_GROUPS,
                                  {NULL, source_flags},
                                  {"Output", output_flags},
                                  {NULL}},
    .run = run,
};

// cli/eval.c: `usher eval`.
#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/flags/images.h"
#include "cli/flags/policy.h"
#include "cli/flags/request.h"
#include "data/build.h"
#include "data/json.h"
#include "host/files.h"
#include "host/time_zones.h"
#include "policy/standalone.h"
#include "source/objects.h"

// A longer value is spread over several lines.
#define ONE_LINE_LIMIT 80

static const Flag input_flags[] = {
    {"object", 0, "FILE", "The manifest that is `object`, or a captured AdmissionReview"},
    {"old", 0, "FILE", "`oldObject`: makes it an update, or without --object a deletion"},
    {"params", 0, "FILE", "The object that is `params`"},
    {NULL},
};

static const Flag language_flags[] = {
    {"dialect", 0, "NAME", "Whose variables and functions to use: native (the default) or kyverno"},
    {NULL},
};

static const Flag output_flags[] = {
    {"cost", 0, NULL, "Print {value or error, cost}; the API server stops at a cost of 1000000"},
    {NULL},
};

// *out has an absent value if the flag was not given.
static bool read_one(const Args *args, const char *flag, Node *out, Diag *diag) {
    *out = (Node){0};
    if (!args_has(args, flag))
        return true;
    Str path = args_text(args, flag, "");
    NodeVec documents = {0};
    if (!file_read_documents(args->arena, path, &documents, diag))
        return false;
    if (documents.len != 1)
        return diag_fail(diag, NO_SPAN, "--%s takes one object, but %.*s holds %zu", flag,
                         STR_ARG(file_display_name(path)), documents.len);
    *out = documents.items[0];
    return true;
}

static bool read_object(const Args *args, const char *flag, Node *out, Diag *diag) {
    return read_one(args, flag, out, diag) &&
           (!value_exists(out->value) || document_classify(*out, diag) == DOCUMENT_OBJECT);
}

static bool make_request(const Args *args, const ClusterView *view, AdmissionRequest *out,
                         Diag *diag) {
    Node object, old;
    if (!read_object(args, "object", &object, diag) || !read_object(args, "old", &old, diag))
        return false;
    DryRunOptions options = request_flags_read(args);
    if (!now_flags_read(args, &options, diag))
        return false;
    if (value_exists(object.value)) {
        options.old_object = old.value;
        return preview_request(args->arena, object, &options, view, out, diag);
    }
    if (value_exists(old.value)) {
        if (!preview_request(args->arena, old, &options, view, out, diag))
            return false;
        out->operation = OPERATION_DELETE;
        out->old_object = out->object;
        out->object = out->options = value_null();
        return true;
    }
    *out = (AdmissionRequest){.namespace_name = args_text(args, "namespace", ""),
                              .object = value_null(),
                              .old_object = value_null(),
                              .options = value_null(),
                              .user_info = options.user_info,
                              .time = options.time};
    return true;
}

static bool read_dialect(const Args *args, const PolicyDialect **out, Diag *diag) {
    Str name = args_text(args, "dialect", "native");
    StrVec known = {0};
    for (const PolicyDialect *const *dialect = policy_dialects; *dialect; dialect++) {
        *out = *dialect;
        if (!(*dialect)->name)
            continue;
        if (str_is(name, (*dialect)->name))
            return true;
        if (!VEC_PUSH(args->arena, &known, str_from((*dialect)->name)))
            return diag_no_memory(diag);
    }
    suggest_or_list(name, &known, "use one of", diag);
    return diag_fail(diag, NO_SPAN, "--dialect cannot be '%.*s'", STR_ARG(name));
}

static bool evaluate(const Args *args, const Source *expression, StandaloneResult *out,
                     Diag *diag) {
    PolicyFiles files;
    LoadedPolicies loaded;
    const PolicyDialect *dialect = NULL;
    if (!read_dialect(args, &dialect, diag) || !policy_flags_read(args, &files, diag) ||
        !policy_files_load(args->arena, &files, &loaded, diag))
        return false;
    command_warn_all(&loaded.warnings);
    FileView state = {.cluster = loaded.cluster};
    PreviewRegistries registries;
    if (!online_flags_open(args, &registries, diag) ||
        !preview_open_registries(args->arena, &registries, loaded.cluster, (PreviewRehearsal){0},
                                 &state.registries, diag))
        return false;
    ClusterView view = file_view(&state);
    view.time_zone = time_zones_find;
    AdmissionRequest request;
    Node params;
    if (!make_request(args, &view, &request, diag) || !read_one(args, "params", &params, diag))
        return false;
    StandaloneExpression evaluation = {.source = expression,
                                       .dialect = dialect,
                                       .request = &request,
                                       .params = params.value,
                                       .release = files.options.release};
    if (!standalone_evaluate(args->arena, &evaluation, &view, out, diag))
        return false;
    for (size_t i = 0; i < state.assumptions.len; i++) {
        Diag assumed = {0};
        diag_set(&assumed, NO_SPAN, "%.*s", STR_ARG(state.assumptions.items[i]));
        command_warn(&assumed);
    }
    return true;
}

static Value with_cost(Arena *arena, const StandaloneResult *result) {
    Value error = value_exists(result->value) ? NO_VALUE : value_string(result->error);
    return MAP_OF(arena, FIELD("value", result->value), FIELD("error", error),
                  FIELD("cost", value_int((int64_t)result->cost)));
}

static bool print_json(Arena *arena, Value value, Diag *diag) {
    Buf text = buf_in(arena);
    json_write(&text, value, JSON_COMPACT);
    if (text.len > ONE_LINE_LIMIT) {
        buf_clear(&text);
        json_write(&text, value, JSON_PRETTY);
    }
    buf_add_char(&text, '\n');
    return command_print(&text, diag);
}

static ExitStatus run(const Args *args) {
    Source expression = {STR("<expression>"), args->operands.items[0]};
    StandaloneResult result;
    Diag diag = {0};
    if (!evaluate(args, &expression, &result, &diag))
        return command_fail(&diag);
    Value shown = args_has(args, "cost") ? with_cost(args->arena, &result) : result.value;
    if (value_exists(shown) && !print_json(args->arena, shown, &diag))
        return command_fail(&diag);
    if (value_exists(result.value))
        return EXIT_OK;
    diag_set(&diag, NO_SPAN, "%.*s", STR_ARG(result.error));
    command_print_error(&diag);
    return EXIT_FINDINGS;
}

const Command eval_command = {
    .name = "eval",
    .operands = "EXPR",
    .summary = "Print the value of a CEL expression",
    .description = "Evaluates one expression as a policy would, with no cluster, and prints its "
                   "value as JSON. It can read object, oldObject, params, request, namespaceObject "
                   "and authorizer, which answers from the RBAC objects in --with.\n\n"
                   "Exits 1 if the expression fails as it runs, and 2 if it does not compile.",
    .examples = "usher eval \"quantity('1Gi').isGreaterThan(quantity('900M'))\"\n"
                "usher eval 'object.spec.containers.map(c, c.image)' --object pod.yaml\n",
    .groups = (const FlagGroup[]){{"Objects", input_flags},
                                  {NULL, with_flags},
                                  {"Request", request_flags},
                                  {NULL, now_flags},
                                  {"Language", language_flags},
                                  {NULL, RELEASE_FLAGS},
                                  ONLINE_FLAG_GROUPS,
                                  {"Output", output_flags},
                                  {NULL}},
    .run = run,
};

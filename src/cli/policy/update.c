// cli/policy/update.c: `usher policy apply` and `usher policy delete`.
#include "rollout/update.h"
#include "base/printable.h"
#include "cli/commands.h"
#include "cli/flags/cluster.h"
#include "cli/flags/images.h"
#include "cli/flags/policy.h"
#include "cli/install/flags.h"
#include "cli/terminal.h"
#include "host/clock.h"
#include "source/image_settings.h"
#include "source/preview.h"

#define DEFAULT_TIMEOUT_MS ((uint64_t)60 * 1000)
// Long enough for a server that has only just been started by hand.
#define NO_SERVER_TIMEOUT_MS 3000

// clang-format off
static const Flag choice_flags[] = {
    {"policy", 'p', "PATH", "A file or folder of policies; the same as a PATH", .repeats = true},
    {"skip-unsupported", 0, NULL, "Leave out, with a warning, each policy of another engine that "
                                  "usher cannot run"},
    {"pack", 0, "PACK", "A built-in pack; see 'usher pack list'", .repeats = true},
    {"set", 0, "PACK.KEY=VALUE", "A setting of a pack. Without any, an installed pack keeps its "
                                 "settings", .repeats = true},
    {"mode", 0, "enforce|warn", "Set the annotation usher.internal/mode (default: as the files "
                                "have it)"},
    {NULL},
};

static const Flag run_flags[] = {
    {"dry-run", 0, NULL, "Only show what would change"},
    {"yes", 'y', NULL, "Do not ask first"},
    {"timeout", 0, "DURATION", "How long to wait until the change is registered (default: 1m)"},
    {NULL},
};
// clang-format on

typedef struct {
    const Args *args;
    uint64_t timeout;
    InstallTarget target;
    Snapshot snapshot;
    FactCluster cluster; // opened when it is first needed
    PolicyUpdate update;
    StrVec notices;
    ImageResolver *images; // is opened with `cluster`
} UpdateCommand;

// ---- Showing the change, and making it ----

static bool open_installation(UpdateCommand *self, Diag *diag) {
    InstallId id;
    self->timeout = DEFAULT_TIMEOUT_MS;
    self->update = (PolicyUpdate){&self->target, &self->snapshot};
    return args_millis(self->args, "timeout", &self->timeout, diag) &&
           install_flags_read_id(self->args, &id, diag) &&
           install_flags_open_target(self->args, id, &self->target, diag) &&
           snapshot_read(&self->target, &self->snapshot, diag);
}

static bool open_cluster(UpdateCommand *self, Diag *diag) {
    KubeSession *session = self->target.session;
    return self->cluster.session ||
           (image_flags_open_for_session(self->args, session, &self->images, diag) &&
            fact_cluster_open(self->args->arena, session, NULL, self->images, &self->cluster,
                              diag));
}

static void print_warnings(const PolicyUpdate *update) {
    for (size_t i = 0; i < update->warnings.len; i++) {
        Diag warning = {0};
        diag_set(&warning, NO_SPAN, "%.*s", STR_ARG(update->warnings.items[i]));
        command_warn(&warning);
    }
    if (update->lacks_permissions)
        command_warn(&(Diag){
            .message = "the policy cannot work until usher has what it lacks, and if it fails "
                       "closed it refuses all that it matches",
            .fix =
                "apply it with --mode warn; then run 'usher install' again with its usual flags, "
                "which adds what the installed policies need. For Helm, add the output of 'usher "
                "install --print-rbac -o values -p FILE' to the values"});
}

static bool show_update(UpdateCommand *self, Diag *diag) {
    Arena *arena = self->args->arena;
    const PolicyUpdate *update = &self->update;
    Buf text = buf_in(arena);
    policy_changes_write(&text, arena, &update->changes);
    if (!command_print(&text, diag))
        return false;
    Impact impact = {0};
    if (update->touched.len > 0 &&
        (!open_cluster(self, diag) ||
         !image_resolver_use_installation(self->images, &update->catalog.config, diag) ||
         !impact_measure(arena, &self->cluster, &update->catalog, &update->touched, &impact, diag)))
        return false;
    buf_clear(&text);
    impact_write(&text, arena, &impact);
    for (size_t i = 0; i < self->notices.len; i++)
        buf_printf(&text, "Notice: %.*s\n", STR_ARG(self->notices.items[i]));
    update_write_notes(&text, update);
    if (!command_print(&text, diag))
        return false;
    command_warn_all(&impact.errors);
    return true;
}

static bool refuse_adopted(const UpdateCommand *self, Diag *diag) {
    Arena *arena = self->args->arena;
    Node document = self->update.edit.adopted.items[0];
    Buf command = buf_in(arena);
    buf_printf(&command, "kubectl %.*s%sapply -f ", STR_ARG(self->target.kubectl_flags),
               self->target.kubectl_flags.len ? " " : "");
    shell_add_word(&command, document.span.source->name);
    diag_set_fix(diag, "run: %s%s", buf_cstr(&command),
                 args_has(self->args, "mode")
                     ? ", with the annotation usher.internal/mode in that file"
                     : "");
    return diag_fail(diag, NO_SPAN,
                     "nothing was changed: the %.*s is an object in the cluster, which usher only "
                     "adopts",
                     STR_ARG(policy_document_title(arena, document.value)));
}

static bool print_line(const UpdateCommand *self, const char *line, Diag *diag) {
    Buf text = buf_in(self->args->arena);
    buf_printf(&text, "%s\n", line);
    return command_print(&text, diag);
}

static bool wait_for_server(const UpdateCommand *self, Diag *problem, Diag *diag) {
    uint64_t timeout = size_min(self->timeout, UINT64_MAX / 2);
    if (!args_has(self->args, "timeout") &&
        !registered_expects_server(&self->target, &self->snapshot.registered))
        timeout = NO_SERVER_TIMEOUT_MS;
    if (terminal_shows_progress())
        install_target_progress(&self->target, "waiting", STR("for usher to register the change"));
    return update_wait(&self->update, clock_monotonic_millis() + timeout, problem, diag);
}

// *problem says why a change that is stored is not in force.
static bool carry_out(UpdateCommand *self, Diag *problem, Diag *diag) {
    PolicyUpdate *update = &self->update;
    bool has_changes = update->edit.writes.len + update->edit.adopted.len > 0;
    if (!update_check(update, diag) || (has_changes && !show_update(self, diag)))
        return false;
    print_warnings(update);
    if (args_has(self->args, "dry-run"))
        return print_line(self,
                          has_changes ? "This was a dry run, and changed nothing."
                                      : "Nothing would change.",
                          diag);
    if (update->edit.adopted.len > 0)
        return refuse_adopted(self, diag);
    if (has_changes && !args_has(self->args, "yes") && terminal_can_ask() &&
        !terminal_confirm("nothing was changed", diag))
        return false;
    if (!update_write(update, diag) || !wait_for_server(self, problem, diag))
        return false;
    return problem->message[0] ||
           print_line(self,
                      has_changes ? "usher has registered the change."
                                  : "Nothing changes: that is installed already.",
                      diag);
}

static ExitStatus run_update(const Args *args, bool (*plan)(UpdateCommand *self, Diag *diag)) {
    UpdateCommand self = {args};
    Diag problem = {0}, diag = {0};
    if (!plan(&self, &diag) || !carry_out(&self, &problem, &diag))
        return command_fail(&diag);
    if (!problem.message[0])
        return EXIT_OK;
    command_print_error(&problem);
    return EXIT_FINDINGS;
}

// ---- apply ----

static bool read_choice(const Args *args, PolicyFiles *files, EditMode *mode, Diag *diag) {
    bool warn_only;
    if (!mode_flag_read(args, &warn_only, diag) || !policy_flags_read(args, files, diag))
        return false;
    *mode = !args_has(args, "mode") ? EDIT_MODE_AS_WRITTEN
            : warn_only             ? EDIT_MODE_WARN
                                    : EDIT_MODE_ENFORCE;
    for (size_t i = 0; i < args->operands.len; i++)
        if (!VEC_PUSH(args->arena, &files->policy_paths, args->operands.items[i]))
            return diag_no_memory(diag);
    files->options.is_for_cluster = files->options.is_partial = true;
    if (files->policy_paths.len + files->packs.len > 0)
        return true;
    diag_set_fix(diag, "name a file or a folder, or give --pack");
    return diag_fail(diag, NO_SPAN, "no policy is chosen");
}

// Warnings from loading the files alone are dropped if their code is DIAG_OTHER: checking the files
// together with the installed policies gives those warnings again, and more exactly.
static bool warn_of_files(UpdateCommand *self, LoadedPolicies *loaded, Diag *diag) {
    DiagVec of_loading = loaded->warnings;
    loaded->warnings = (DiagVec){0};
    if (!open_cluster(self, diag) ||
        !policy_files_lint(self->args->arena, loaded, &self->cluster.view, diag))
        return false;
    for (size_t i = 0; i < of_loading.len; i++)
        if (of_loading.items[i].code != DIAG_OTHER)
            command_warn(&of_loading.items[i]);
    command_warn_all(&loaded->warnings);
    for (size_t i = 0; i < loaded->objects.len; i++) {
        Node object = loaded->objects.items[i];
        Diag warning = {.fix = "if a policy reads it, apply it first with kubectl"};
        diag_set(&warning, node_field(object, "kind").span, "%.*s is not applied: it is no policy",
                 STR_ARG(object_title(self->args->arena, object.value)));
        command_warn(&warning);
    }
    return true;
}

static bool plan_apply(UpdateCommand *self, Diag *diag) {
    PolicyFiles files;
    LoadedPolicies loaded;
    EditMode mode;
    if (!read_choice(self->args, &files, &mode, diag) || !open_installation(self, diag))
        return false;
    EditInput input = update_edit_input(&self->update);
    files.options.release = self->snapshot.catalog.config.options.release;
    if (!edit_keep_pack_settings(&input, &files, diag) ||
        !policy_files_load(input.arena, &files, &loaded, diag) ||
        !warn_of_files(self, &loaded, diag))
        return false;
    if (loaded.documents.len == policy_set_skipped(loaded.set)->len)
        return diag_fail(diag, NO_SPAN, "usher can run none of these policies");
    self->notices = loaded.notices;
    return edit_apply(&input, &files, &loaded, mode, &self->update.edit, diag);
}

static ExitStatus run_apply(const Args *args) {
    return run_update(args, plan_apply);
}

const Command policy_apply_command = {
    .name = "policy apply",
    .operands = "[PATH...]",
    .summary = "Add a policy to an installation, or change it",
    .description =
        "Compiles the policies with the installed ones, shows the difference, and says how many "
        "stored objects they would refuse or change. At a terminal it then asks. It changes only "
        "these policies, and waits until usher has registered them.\n\n"
        "Exits 0 if they are registered, 1 if they are stored but not registered, and 2 if it "
        "could not make the change.",
    .examples = "usher policy apply policy.yaml --mode warn\n"
                "usher policy apply policy.yaml --mode enforce --dry-run\n"
                "usher policy apply --pack pod-security --set pod-security.level=restricted\n",
    .groups = (const FlagGroup[]){{"Policies", choice_flags},
                                  {"Flags", run_flags},
                                  {"Cluster", install_id_flags},
                                  {NULL, cluster_flags},
                                  {"Registries", registry_flags},
                                  {NULL, registry_config_flags},
                                  {NULL}},
    .run = run_apply,
};

// ---- delete ----

static bool plan_delete(UpdateCommand *self, Diag *diag) {
    if (!open_installation(self, diag))
        return false;
    EditInput input = update_edit_input(&self->update);
    return edit_delete(&input, &self->args->operands, &self->update.edit, diag);
}

static ExitStatus run_delete(const Args *args) {
    return run_update(args, plan_delete);
}

const Command policy_delete_command = {
    .name = "policy delete",
    .operands = "NAME...",
    .summary = "Take a policy out of an installation",
    .description =
        "Removes a policy with its bindings, one binding, an exception or a pack, and leaves the "
        "rest alone. Where a name is not unique, write KIND/NAME or pack/NAME. At a terminal it "
        "asks first. It waits until usher has registered the change.",
    .examples = "usher policy delete no-latest-tag\n"
                "usher policy delete PolicyException/node-agent --dry-run\n",
    .groups =
        (const FlagGroup[]){
            {"Flags", run_flags}, {"Cluster", install_id_flags}, {NULL, cluster_flags}, {NULL}},
    .run = run_delete,
};

// cli/controller.c: `usher controller`: reads its flags into the options of its manager.
#include "cli/commands.h"
#include "cli/flags/adoption.h"
#include "cli/flags/cluster.h"
#include "cli/flags/images.h"
#include "cli/flags/policy.h"
#include "cli/flags/process.h"
#include "cli/flags/workloads.h"
#include "controller/background/manager.h"
#include "install/installation.h"

#define DEFAULT_RATE 100
#define MAX_RATE 100000

// clang-format off
static const Flag work_flags[] = {
    {"reports", 0, NULL, "Keep policy reports on the stored objects up to date"},
    {"ttl-resource", 0, "RESOURCE", "Delete objects of this resource, such as jobs.batch, when "
                                    "their label cleanup.kyverno.io/ttl says so", .repeats = true},
    {"mode", 0, "enforce|warn", "warn only logs and reports what would be created, changed and "
                                "deleted (default: the installation's, else enforce)"},
    {"max-deletions", 0, "N", "The most objects that one run of a policy deletes (default: 1000)"},
    {"rate", 0, "N", "The most writes to send in a second (default: 100)"},
    {NULL},
};

static const Flag setting_flags[] = {
    {"ignore-engine-exclusions", 0, NULL, "Also act on what Kyverno leaves out by default"},
    {NULL},
};

static const Flag installation_flags[] = {
    {"name", 0, "NAME", "The installation, whose policies are used if none are chosen. The Lease "
                        "is NAME-controller (default: " INSTALL_DEFAULT_NAME ")"},
    {"usher-namespace", 0, "NAME", "Its namespace (default: the pod's own, else "
                                   INSTALL_DEFAULT_NAMESPACE "). With no installation, the Lease "
                                   "is kept there (default: the pod's own, else the context's)"},
    {NULL},
};

static const Flag port_flags[] = {
    {"port", 0, "PORT", "The port for health and metrics; 0 picks a free one (default: 10250)"},
    BIND_FLAG,
    {NULL},
};
// clang-format on

static bool read_work(const Args *args, BackgroundOptions *out, Diag *diag) {
    int64_t max_deletions = BACKGROUND_DEFAULT_MAX_DELETIONS, rate = DEFAULT_RATE;
    if (!args_int(args, "max-deletions", 1, INT32_MAX, &max_deletions, diag) ||
        !args_int(args, "rate", 1, MAX_RATE, &rate, diag) ||
        !args_check_names(args, "ttl-resource", NAME_DNS_SUBDOMAIN, diag))
        return false;
    out->writes_reports = args_has(args, "reports");
    out->ttl_resources = args_all(args, "ttl-resource");
    out->max_deletions = (size_t)max_deletions;
    out->writes_per_second = (uint64_t)rate;
    return true;
}

static bool read_installation(const Args *args, BackgroundManagerOptions *out, Diag *diag) {
    bool is_named = args_has(args, "usher-namespace"), is_in_pod = out->cluster.context.len == 0;
    out->usher_namespace = !is_named && is_in_pod
                               ? out->cluster.namespace_name
                               : args_text(args, "usher-namespace", INSTALL_DEFAULT_NAMESPACE);
    out->names_installation = args_has(args, "name");
    out->reconcilers.name = args_text(args, "name", INSTALL_DEFAULT_NAME);
    out->reconcilers.namespace_name = is_named ? out->usher_namespace : out->cluster.namespace_name;
    return args_check_names(args, "name", NAME_DNS_1035_LABEL, diag) &&
           args_check_names(args, "usher-namespace", NAME_DNS_LABEL, diag);
}

static bool read_settings(const Args *args, BackgroundManagerOptions *out, Diag *diag) {
    bool warn_only; // the config below takes the flag's own text
    if (!mode_flag_read(args, &warn_only, diag) ||
        !adoption_flags_read(args, &out->overlay.adoption, diag) ||
        !workload_flags_read(args, &out->files.options.workloads, diag))
        return false;
    out->overlay.options = out->files.options;
    out->overlay.replaced =
        MAP_OF(args->arena, FIELD("mode", value_string_or_absent(args_text(args, "mode", ""))),
               FIELD("workloads", value_string_or_absent(args_text(args, "workloads", ""))),
               FIELD("ignoreEngineExclusions",
                     args_has(args, "ignore-engine-exclusions") ? value_cstr("true") : NO_VALUE));
    return true;
}

// Policies from flags leave alone the namespaces that an installation would.
static bool prepare_files(Arena *arena, BackgroundManagerOptions *out, Diag *diag) {
    UsherConfig assumed;
    if (!usher_config_read(arena, out->reconcilers.name, out->usher_namespace,
                           usher_config_overlay(arena, NO_VALUE, &out->overlay), &assumed, diag))
        return false;
    PolicyOptions *options = &out->files.options;
    options->excluded_namespaces = assumed.options.excluded_namespaces;
    options->is_for_cluster = true;
    options->is_partial = out->overlay.adoption.engines.len > 0;
    return !arena->exhausted || diag_no_memory(diag);
}

static bool open_images(const Args *args, BackgroundManagerOptions *out, Diag *diag) {
    ImageResolverOptions options = {.use = IMAGES_FOR_CONTROLLER, .cluster = &out->cluster};
    options.settings.own_namespace = out->usher_namespace;
    return image_flags_open(args, options, &out->images, diag);
}

static ExitStatus run(const Args *args) {
    BackgroundManagerOptions options = {0};
    Diag diag = {0};
    if (!log_flags_apply(args, &options.report, &diag) ||
        !read_work(args, &options.reconcilers, &diag) ||
        !policy_flags_read(args, &options.files, &diag) || !read_settings(args, &options, &diag) ||
        !listen_flags_read(args, &options.listen, &diag) ||
        !cluster_flags_read(args, &options.cluster, &diag) ||
        !read_installation(args, &options, &diag) || !prepare_files(args->arena, &options, &diag) ||
        !open_images(args, &options, &diag)) {
        options.report(&diag);
        return EXIT_ERROR;
    }
    return background_run(&options) ? EXIT_OK : EXIT_ERROR;
}

const Command controller_command = {
    .name = "controller",
    .summary = "Do the background work of policies in a cluster",
    .description =
        "Writes policy reports, generates objects and keeps them in step, changes and deletes "
        "stored objects, and writes the status of adopted policies. With no --policy and no "
        "--pack, "
        "it takes the policies that are installed in the cluster. `usher install` runs it as a "
        "Deployment when something needs it.\n\n"
        "Several may run at once: the one that holds the Lease does the work. Each answers GET "
        "/healthz, /livez, /readyz and /metrics over TLS, with a certificate that it makes.\n\n"
        "Policies are reloaded when they change, and a broken one keeps its last good version.",
    .examples = "usher controller --reports --pack pod-security\n"
                "usher controller --adopt kyverno --mode warn\n",
    .groups = (const FlagGroup[]){{"Work", work_flags},
                                  {"Policies", policy_flags},
                                  {NULL, adoption_flags},
                                  {NULL, workload_flags},
                                  {NULL, setting_flags},
                                  {"Cluster", cluster_flags},
                                  {NULL, installation_flags},
                                  REGISTRY_FLAG_GROUPS,
                                  {"Listening", port_flags},
                                  {"Logs", log_flags},
                                  {NULL}},
    .run = run,
};

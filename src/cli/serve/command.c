// cli/serve/command.c: `usher serve`: reads its flags into the options of cli/serve/lifecycle.h.
#include "cli/commands.h"
#include "cli/flags/adoption.h"
#include "cli/flags/cluster.h"
#include "cli/flags/images.h"
#include "cli/flags/policy.h"
#include "cli/flags/process.h"
#include "cli/flags/workloads.h"
#include "cli/serve/lifecycle.h"
#include "cli/serve/register_flags.h"
#include "host/quota.h"
#include "net/address.h"
#include "webhook/tls/cert_dir.h"

// Long enough for a Service's endpoints to drop a pod that is terminating.
#define POD_SHUTDOWN_DELAY_MILLIS 5000
#define MAX_THREADS 256
#define MAX_CONNECTIONS 1000000

// clang-format off
static const Flag listen_flags[] = {
    {"port", 0, "PORT", "The one port, for reviews, health and metrics; 0 picks a free one "
                        "(default: 10250)"},
    BIND_FLAG,
    {"threads", 0, "N", "Threads that judge reviews (default: the CPUs allowed, at most 4)"},
    {"shutdown-delay", 0, "DURATION", "How long to keep serving after SIGTERM (default: 5s in a "
                                      "pod, else 0s)"},
    {NULL},
};

static const Flag tls_flags[] = {
    {"tls-cert", 0, "FILE", "The certificate in PEM, followed by any intermediates"},
    {"tls-key", 0, "FILE", "Its private key"},
    {"cert-dir", 0, "FOLDER", "Where to make and keep a certificate instead (default: "
                              "~/.local/state/usher)"},
    {"dns-name", 0, "NAME", "A further name or IP address for that certificate", .repeats = true},
    {"client-ca", 0, "FILE", "Take reviews only from clients with a certificate from this CA"},
    {NULL},
};

static const Flag mode_flags[] = {
    {"mode", 0, "enforce|warn", "warn denies and patches nothing, but says what would be done "
                                "(default: enforce)"},
    {"warn-mutations", 0, NULL, "Tell the kubectl user what was changed"},
    {NULL},
};

static const Flag limit_flags[] = {
    {"max-memory", 0, "SIZE", "Lower the defaults below until they fit in this (default: the "
                              "cgroup's memory limit)"},
    {"max-body", 0, "SIZE", "The largest review (default: 32Mi)"},
    {"max-bodies-in-flight", 0, "SIZE", "Memory for all large reviews at once; others wait "
                                        "(default: 64Mi, or more for a larger --max-body)"},
    {"max-request-memory", 0, "SIZE", "Memory for judging one review (default: 256Mi)"},
    {"max-connections", 0, "N", "Connections that carry reviews (default: 2048)"},
    {"request-timeout", 0, "DURATION", "Time for a client to send a request (default: 30s)"},
    {"idle-timeout", 0, "DURATION", "Time that a connection may be silent (default: 2m)"},
    {NULL},
};

static const Flag decision_flags[] = {
    {"log-decisions", 0, NULL, "Log each denial, warning, mutation and used exception, with its "
                               "user, workload and message"},
    {"decision-events", 0, NULL, "Write the same decisions as Events on the workload, aggregated and "
                                 "rate-limited"},
    {NULL},
};
// clang-format on

static bool read_listening(const Args *args, ServeOptions *out, Diag *diag) {
    int64_t threads = (int64_t)size_min(quota_available_cpus(), LIMIT_DEFAULT_THREADS);
    out->shutdown_delay_millis = process_is_in_pod() ? POD_SHUTDOWN_DELAY_MILLIS : 0;
    if (!listen_flags_read(args, &out->listen, diag) ||
        !args_int(args, "threads", 1, MAX_THREADS, &threads, diag) ||
        !args_millis(args, "shutdown-delay", &out->shutdown_delay_millis, diag))
        return false;
    out->server.threads = (size_t)threads;
    return true;
}

// An empty value is an error, so that an unset shell variable cannot turn off, say, --client-ca.
static bool read_path(const Args *args, const char *name, Str *out, Diag *diag) {
    *out = args_text(args, name, "");
    return out->len > 0 || !args_has(args, name) || diag_fail(diag, NO_SPAN, "--%s is empty", name);
}

static bool check_given_pair(const ServingCertOptions *given, Diag *diag) {
    if (given->cert_path.len == 0)
        return diag_fail(diag, NO_SPAN, "--tls-key needs --tls-cert, the certificate for that key");
    if (given->key_path.len == 0)
        return diag_fail(diag, NO_SPAN, "--tls-cert needs --tls-key, the file of its private key");
    if (given->own_folder.len == 0 && given->names.len == 0)
        return true;
    diag_set_fix(diag, "leave out one of the two");
    return diag_fail(diag, NO_SPAN,
                     "--%s is for a certificate that usher makes, not for --tls-cert",
                     given->own_folder.len > 0 ? "cert-dir" : "dns-name");
}

// Clients connect to the --bind addresses, so usher's own certificate must cover them. A wildcard
// address names no host. An invalid address is skipped here, and reported when the port is opened.
static bool add_bound_addresses(const Args *args, StrVec *names) {
    StrVec bound = args_all(args, "bind");
    for (size_t i = 0; i < bound.len; i++) {
        SocketAddress address;
        if (!address_parse(bound.items[i], 0, &address))
            continue;
        AddressText ip = address_ip_text(&address);
        Str name = str_copy(args->arena, str_from(ip.text));
        if (!str_is(name, "0.0.0.0") && !str_is(name, "::") && !VEC_PUSH(args->arena, names, name))
            return false;
    }
    return true;
}

static bool read_tls(const Args *args, ServingCertOptions *out, Diag *diag) {
    out->names = args_all(args, "dns-name");
    if (!read_path(args, "tls-cert", &out->cert_path, diag) ||
        !read_path(args, "tls-key", &out->key_path, diag) ||
        !read_path(args, "cert-dir", &out->own_folder, diag) ||
        !read_path(args, "client-ca", &out->client_ca_path, diag))
        return false;
    if (args_has(args, "register"))
        return true;
    if (out->cert_path.len > 0 || out->key_path.len > 0)
        return check_given_pair(out, diag);
    for (size_t i = 0; i < out->names.len; i++)
        if (!cert_check_name(out->names.items[i], diag))
            return diag_fail(diag, NO_SPAN, "--dns-name: %s", diag->message);
    if (!add_bound_addresses(args, &out->addresses))
        return diag_no_memory(diag);
    if (out->own_folder.len == 0 && !cert_dir_default(args->arena, &out->own_folder, diag))
        return false;
    out->cert_path = cert_dir_path(args->arena, out->own_folder, "tls.crt");
    out->key_path = cert_dir_path(args->arena, out->own_folder, "tls.key");
    return !args->arena->exhausted || diag_no_memory(diag);
}

static bool check_positive(const char *name, uint64_t value, Diag *diag) {
    return value > 0 || diag_fail(diag, NO_SPAN, "--%s must be more than 0", name);
}

static bool read_size(const Args *args, const char *name, size_t *inout, Diag *diag) {
    return args_size(args, name, inout, diag) && check_positive(name, *inout, diag);
}

static bool read_timeout(const Args *args, const char *name, uint64_t *inout, Diag *diag) {
    return args_millis(args, name, inout, diag) && check_positive(name, *inout, diag);
}

static bool read_limits(const Args *args, size_t threads, WebhookLimits *out, Diag *diag) {
    size_t memory = quota_memory("");
    if (!read_size(args, "max-memory", &memory, diag))
        return false;
    *out = webhook_limits_within(memory, threads);
    if (!read_size(args, "max-body", &out->body, diag))
        return false;
    if (out->body > LIMIT_LARGEST_BODY)
        return diag_fail(diag, NO_SPAN, "--max-body can be at most %zuMi",
                         LIMIT_LARGEST_BODY / MIB);
    size_t bodies_wanted = memory == SIZE_MAX ? 2 : 1;
    out->bodies = size_max(out->bodies, bodies_wanted * out->body);
    int64_t connections = (int64_t)out->connections;
    if (!read_size(args, "max-bodies-in-flight", &out->bodies, diag) ||
        !read_size(args, "max-request-memory", &out->request_memory, diag) ||
        !args_int(args, "max-connections", 1, MAX_CONNECTIONS, &connections, diag) ||
        !read_timeout(args, "request-timeout", &out->request_millis, diag) ||
        !read_timeout(args, "idle-timeout", &out->idle_millis, diag))
        return false;
    out->connections = (size_t)connections;
    if (out->bodies >= out->body)
        return true;
    diag_set_fix(diag, "raise it, or lower --max-body");
    return diag_fail(diag, NO_SPAN, "--max-bodies-in-flight has no room for one body of %zu bytes",
                     out->body);
}

static bool read_mode(const Args *args, AdmitOptions *out, Diag *diag) {
    if (!mode_flag_read(args, &out->warn_only, diag))
        return false;
    out->warn_mutations = args_has(args, "warn-mutations");
    return true;
}

static bool read_decisions(const Args *args, ServeOptions *out, Diag *diag) {
    out->logs_decisions = args_has(args, "log-decisions");
    out->writes_decision_events = args_has(args, "decision-events");
    if (!out->writes_decision_events || out->cluster)
        return true;
    diag_set_fix(diag, "pass --kubeconfig FILE, or use --log-decisions");
    return diag_fail(diag, NO_SPAN, "--decision-events needs a cluster to write the Events to");
}

static bool open_images(const Args *args, ServeOptions *out, Diag *diag) {
    ImageResolverOptions options = {.use = IMAGES_FOR_SERVER,
                                    .settings.own_namespace =
                                        out->cluster ? out->manager.namespace_name : STR(""),
                                    .cluster = out->cluster,
                                    .memory = out->server.limits.image_memory};
    return image_flags_open(args, options, &out->server.images, diag);
}

static ExitStatus run(const Args *args) {
    ServeOptions options = {0};
    Diag diag = {0};
    if (!log_flags_apply(args, &options.report, &diag) ||
        !policy_flags_read(args, &options.policies, &diag) ||
        !workload_flags_read(args, &options.policies.options.workloads, &diag) ||
        !cluster_flags_read_explicit(args, &options.cluster, &diag) ||
        !register_flags_read(args, options.cluster, &options.manager, &diag) ||
        !read_decisions(args, &options, &diag) || !read_listening(args, &options, &diag) ||
        !read_tls(args, &options.tls, &diag) ||
        !read_limits(args, options.server.threads, &options.server.limits, &diag) ||
        !read_mode(args, &options.admit, &diag) || !open_images(args, &options, &diag)) {
        options.report(&diag);
        return EXIT_ERROR;
    }
    options.policies.options.is_for_cluster = true;
    options.policies.options.is_partial = options.manager.overlay.adoption.engines.len > 0;
    options.server.needs_client_cert = options.tls.client_ca_path.len > 0;
    return serve_run(&options) ? EXIT_OK : EXIT_ERROR;
}

const Command serve_command = {
    .name = "serve",
    .summary = "Enforce policies as an admission webhook",
    .description =
        "Answers AdmissionReviews at POST /mutate and /validate, and GET /healthz, /livez, /readyz "
        "and /metrics, all over TLS on one port. With no certificate it makes its own, and keeps "
        "it "
        "beside the ca.crt that verifies it.\n\n"
        "Inside a pod, or with --kubeconfig, it reads what the policies need from the cluster. "
        "With --adopt it also watches "
        "another engine's policy objects there.\n\n"
        "Policies and certificates are reloaded when their files change, and on SIGHUP; a broken "
        "one is logged, and the last good one stays. SIGTERM lets open requests finish.",
    .examples = "usher serve --pack argo-ttl --cert-dir certs\n"
                "usher serve -p policies/ --port 8443 --tls-cert tls.crt --tls-key tls.key\n",
    .groups = (const FlagGroup[]){{"Policies", policy_flags},
                                  {NULL, with_flags},
                                  {NULL, adoption_flags},
                                  {NULL, mode_flags},
                                  {NULL, workload_flags},
                                  {"Cluster", cluster_flags},
                                  {NULL, register_flags},
                                  REGISTRY_FLAG_GROUPS,
                                  {"Listening", listen_flags},
                                  {"Certificates", tls_flags},
                                  {"Limits", limit_flags},
                                  {"Logs", log_flags},
                                  {NULL, decision_flags},
                                  {NULL}},
    .run = run,
};

#include "cli/install/flags.h"

#include "base/number.h"
#include "base/printable.h"
#include "base/utf8.h"
#include "cli/flags/adoption.h"
#include "cli/flags/cluster.h"
#include "cli/flags/policy.h"
#include "cli/flags/registry.h"
#include "cli/flags/workloads.h"
#include "data/scalar/ip.h"
#include "host/files.h"
#include "net/cert.h"

#include <stdio.h>

// Without "localhost/", a node would pull whatever image a public registry has under this name.
#define DEFAULT_IMAGE "localhost/usher:" USHER_VERSION
#define DEFAULT_REPLICAS 2
#define MAX_REPLICAS 100

// clang-format off
const Flag install_id_flags[] = {
    {"namespace", 'n', "NAME", "usher's own namespace (default: " INSTALL_DEFAULT_NAMESPACE ")"},
    {"usher-namespace", 0, "NAME", "The same, as other commands call it"},
    {"name", 0, "NAME", "The installation's name, which its objects take (default: "
                        INSTALL_DEFAULT_NAME ")"},
    {NULL},
};

const Flag install_policy_flags[] = {
    {"include-kube-system", 0, NULL, "Enforce in kube-system too, where a policy that fails closed "
                                     "can stop the cluster"},
    {"include-leases", 0, NULL, "Enforce on Leases too, where a slow answer can cost a controller "
                                "its leadership"},
    {"ignore-engine-exclusions", 0, NULL, "Show the policies of Kyverno and Gatekeeper the requests "
                                          "that those engines leave out by default"},
    {"mode", 0, "enforce|warn", "warn denies and patches nothing, but says what would be done "
                                "(default: enforce)"},
    {"warn-mutations", 0, NULL, "Tell the kubectl user what was changed"},
    {"log-decisions", 0, NULL, "Log each denial, warning, mutation and used exception"},
    {"decision-events", 0, NULL, "Record those decisions as Events on the workload"},
    {NULL},
};

const Flag install_pod_flags[] = {
    {"image", 0, "REF", "Where you pushed usher's image (default: " DEFAULT_IMAGE ", for one "
                        "that is loaded on the nodes)"},
    {"image-pull-secret", 0, "NAME", "A Secret in usher's namespace for pulling it", .repeats = true},
    {"port", 0, "PORT", "The pods' one port, which the control plane must reach (default: 10250)"},
    {"replicas", 0, "N", "How many pods (default: 2)"},
    {"host-network", 0, NULL, "Use the nodes' network, where the control plane cannot reach pods"},
    {"allow-from", 0, "CIDR|NAMESPACE", "Who the NetworkPolicy lets reach the pods (default: everybody)",
     .repeats = true},
    {NULL},
};

const Flag install_controller_flags[] = {
    {"reports", 0, NULL, "Audit stored objects all the time, and write policy reports"},
    {"ttl-resource", 0, "RESOURCE", "Delete objects of this resource, such as jobs.batch, when "
                                    "their TTL label says so", .repeats = true},
    {"max-deletions", 0, "N", "The most objects that one run of a policy deletes"},
    {NULL},
};

const Flag install_certificate_flags[] = {
    {"cert-secret", 0, "NAME", "A Secret of yours with tls.crt, tls.key and ca.crt (default: usher "
                               "makes and renews its own)"},
    {"client-ca", 0, "FILE", "Take reviews only from an API server with a certificate from this CA"},
    {NULL},
};
// clang-format on

bool install_flags_read_id(const Args *args, InstallId *out, Diag *diag) {
    Str long_form = args_text(args, "usher-namespace", INSTALL_DEFAULT_NAMESPACE);
    *out = (InstallId){args_text(args, "name", INSTALL_DEFAULT_NAME),
                       args_text(args, "namespace", long_form.ptr)};
    if (args_has(args, "usher-namespace") && !str_eq(long_form, out->namespace_name))
        return diag_fail(diag, NO_SPAN, "here -n and --usher-namespace mean the same, but differ");
    if (out->name.len > INSTALL_MAX_NAME)
        return diag_fail(diag, NO_SPAN, "--name can have at most %d characters", INSTALL_MAX_NAME);
    return args_check_names(args, "name", NAME_DNS_1035_LABEL, diag) &&
           args_check_names(args, "namespace", NAME_DNS_LABEL, diag) &&
           args_check_names(args, "usher-namespace", NAME_DNS_LABEL, diag);
}

static bool read_excluded(const Args *args, StrVec *inout, Diag *diag) {
    bool includes_system = args_has(args, "include-kube-system");
    if (includes_system && str_vec_has(inout, STR("kube-system")))
        return diag_fail(diag, NO_SPAN, "kube-system is both included and excluded");
    StrVec names = {0};
    if (!includes_system)
        str_vec_add_unique(args->arena, &names, STR("kube-system"));
    for (size_t i = 0; i < inout->len; i++)
        str_vec_add_unique(args->arena, &names, inout->items[i]);
    str_sort(names.items, names.len);
    *inout = names;
    return !args->arena->exhausted || diag_no_memory(diag);
}

static bool read_policies(const Args *args, Installation *out, Diag *diag) {
    if (!policy_flags_read(args, &out->policies, diag) ||
        !read_excluded(args, &out->policies.options.excluded_namespaces, diag) ||
        !mode_flag_read(args, &out->warn_only, diag) ||
        !adoption_flags_read(args, &out->adoption, diag) ||
        !workload_flags_read(args, &out->policies.options.workloads, diag))
        return false;
    out->logs_decisions = args_has(args, "log-decisions");
    out->records_decision_events = args_has(args, "decision-events");
    out->policies.options.is_for_cluster = true;
    out->includes_leases = args_has(args, "include-leases");
    out->ignores_engine_exclusions = args_has(args, "ignore-engine-exclusions");
    out->warn_mutations = args_has(args, "warn-mutations");
    return true;
}

static bool check_host_port(int64_t port, Diag *diag) {
    if (port != KUBELET_PORT && port >= FIRST_UNPRIVILEGED_PORT)
        return true;
    diag_set_fix(diag, "choose a port that is free on the nodes and open to the control plane, "
                       "such as --port 9443");
    return diag_fail(diag, NO_SPAN, "--host-network cannot use port %d: %s", (int)port,
                     port == KUBELET_PORT ? "the kubelet listens there on every node"
                                          : "on a node only root may listen below 1024");
}

static bool check_image(Str image, Diag *diag) {
    bool fits = image.len > 0 && !str_contains(image, STR("://"));
    for (size_t i = 0; i < image.len && fits; i++)
        fits = image.ptr[i] > ' ' && image.ptr[i] <= '~';
    return fits || diag_fail(diag, NO_SPAN, "--image must be like REGISTRY/usher:TAG, not '%.*s'",
                             STR_ARG(image));
}

static bool is_address_range(Str text) {
    Str address, length;
    str_cut(text, '/', &address, &length);
    IpParse parsed = ip_parse(address);
    uint64_t bits;
    if (parsed.problem || parsed.has_zone || !number_parse_uint(length, 10, &bits) ||
        bits > UINT64_C(8) * parsed.address.len)
        return false;
    IpAddress first = ip_masked(&parsed.address, (unsigned)bits);
    return memcmp(first.bytes, parsed.address.bytes, first.len) == 0;
}

static bool read_allowed_sources(const Args *args, Installation *out, Diag *diag) {
    out->allowed_sources = args_all(args, "allow-from");
    if (out->allowed_sources.len > 0 && out->host_network) {
        diag_set_fix(diag, "use the nodes' firewall, or --client-ca");
        return diag_fail(
            diag, NO_SPAN,
            "--allow-from needs a NetworkPolicy, and none applies with --host-network");
    }
    for (size_t i = 0; i < out->allowed_sources.len; i++) {
        Str source = out->allowed_sources.items[i];
        if (!is_address_range(source) && names_problem(NAME_DNS_LABEL, source))
            return diag_fail(diag, NO_SPAN,
                             "--allow-from must be a namespace, or a range such as 10.0.0.0/28 or "
                             "10.0.0.1/32, not '%.*s'",
                             STR_ARG(source));
    }
    return true;
}

static bool read_pods(const Args *args, Installation *out, Diag *diag) {
    out->image = args_text(args, "image", DEFAULT_IMAGE);
    out->pull_secrets = args_all(args, "image-pull-secret");
    out->host_network = args_has(args, "host-network");
    out->port = KUBELET_PORT;
    out->replicas = DEFAULT_REPLICAS;
    return args_check_names(args, "image-pull-secret", NAME_DNS_SUBDOMAIN, diag) &&
           check_image(out->image, diag) && read_allowed_sources(args, out, diag) &&
           args_int(args, "port", 1, UINT16_MAX, &out->port, diag) &&
           args_int(args, "replicas", 1, MAX_REPLICAS, &out->replicas, diag) &&
           (!out->host_network || check_host_port(out->port, diag));
}

static bool check_no_private_key(Pem pem, Diag *diag) {
    if (!str_contains(pem.text, STR("PRIVATE KEY")))
        return true;
    diag_set_fix(diag, "give a file with the certificates alone");
    return diag_fail(diag, NO_SPAN, "%.*s holds a private key, and would go into a ConfigMap",
                     STR_ARG(pem.name));
}

static bool read_client_ca(const Args *args, Str *out, Diag *diag) {
    if (!args_has(args, "client-ca"))
        return true;
    Str path = args_text(args, "client-ca", "");
    CertInfoVec certificates = {0};
    return file_read(args->arena, path, out, diag) &&
           cert_inspect(args->arena, (Pem){path, *out}, &certificates, diag) &&
           check_no_private_key((Pem){path, *out}, diag);
}

static bool read_registries(const Args *args, RegistryConfig *out, Diag *diag) {
    ImageSettings settings;
    if (!registry_flags_read(args, &settings, diag))
        return false;
    *out = (RegistryConfig){.plain_http = settings.registry.plain_http,
                            .secrets = settings.pull_secrets,
                            .ca = settings.registry.ca.text,
                            .trusted_root = settings.trusted_root,
                            .uses_pod_pull_secrets = settings.uses_pod_pull_secrets};
    return check_no_private_key(settings.registry.ca, diag);
}

static bool read_cert_secret(const Args *args, Installation *out, Diag *diag) {
    out->cert_secret = args_text(args, "cert-secret", "");
    if (str_eq(out->cert_secret, install_name(args->arena, out->id, USHER_SECRET_SUFFIX))) {
        diag_set_fix(diag, "give yours another name");
        return diag_fail(diag, NO_SPAN, "--cert-secret: %.*s is the Secret that usher itself keeps",
                         STR_ARG(out->cert_secret));
    }
    return args_check_names(args, "cert-secret", NAME_DNS_SUBDOMAIN, diag);
}

static bool read_controller(const Args *args, Installation *out, Diag *diag) {
    out->writes_reports = args_has(args, "reports");
    out->ttl_resources = args_all(args, "ttl-resource");
    return args_check_names(args, "ttl-resource", NAME_DNS_SUBDOMAIN, diag) &&
           args_int(args, "max-deletions", 1, INT32_MAX, &out->max_deletions, diag);
}

bool install_flags_read(const Args *args, Installation *out, Diag *diag) {
    *out = (Installation){0};
    return install_flags_read_id(args, &out->id, diag) && read_policies(args, out, diag) &&
           read_pods(args, out, diag) && read_controller(args, out, diag) &&
           read_registries(args, &out->registries, diag) && read_cert_secret(args, out, diag) &&
           read_client_ca(args, &out->client_ca, diag);
}

static void print_progress(Str line) {
    Buf text = {0};
    utf8_add_printable(&text, line);
    fprintf(stderr, "%s\n", buf_cstr(&text));
    buf_free(&text);
}

bool install_flags_open_target(const Args *args, InstallId id, InstallTarget *out, Diag *diag) {
    *out = (InstallTarget){.arena = args->arena,
                           .id = id,
                           .progress = print_progress,
                           .kubectl_flags = cluster_flags_for_kubectl(args)};
    return cluster_flags_open(args, &out->session, diag) && install_target_discover(out, diag);
}

#include "cli/serve/register_flags.h"

#include "cli/flags/adoption.h"
#include "data/build.h"
#include "data/scalar/names.h"
#include "host/clock.h"
#include "net/cert.h"
#include "source/well_known.h"

#define DEFAULT_LEAF_LIFETIME (90 * SECONDS_PER_DAY)
#define DEFAULT_CA_LIFETIME (SECONDS_PER_DAY * 5 * 365)
#define DEFAULT_OVERLAP 600
#define MAX_DURATION (SECONDS_PER_DAY * 100 * 365)

// clang-format off
const Flag register_flags[] = {
    {"register", 0, "NAME", "Be a replica of this installation: take the policies from its "
                            "ConfigMaps, and keep its certificate and webhook configurations"},
    {"usher-namespace", 0, "NAME", "Its namespace (default: the pod's own, else usher-system)"},
    {"register-url", 0, "URL", "Have the API server call this https URL, not the Service NAME"},
    {"cert-secret", 0, "NAME", "Serve this Secret (tls.crt, tls.key, ca.crt) and make none"},
    {"cert-lifetime", 0, "DURATION", "Of the certificate that it makes (default: 2160h)"},
    {"ca-lifetime", 0, "DURATION", "Of the CA that it makes (default: 43800h)"},
    {"ca-overlap", 0, "DURATION", "How long a replaced CA stays in caBundle (default: 10m, or a "
                                  "third of --ca-lifetime if that is less)"},
    {NULL},
};
// clang-format on

// All that shapes the registration must come from the cluster. If it came from flags, replicas with
// different flags would keep overwriting each other's webhooks. The few flags that are laid over
// the config must be the same on all replicas for that reason.
static bool check_no_conflicts(const Args *args, Diag *diag) {
    static const struct {
        const char *flags, *instead;
    } conflicts[] = {
        {"policy,pack,set", "put policies in ConfigMaps with the label usher.internal/policy"},
        {"with", "apply those objects to the cluster"},
        {"namespace-selector,object-selector,exclude-namespace,kubernetes-version,mode,"
         "warn-mutations,skip-unsupported",
         "set it in the ConfigMap NAME-config"},
        {"tls-cert,tls-key,cert-dir,dns-name", "for a certificate of your own, use --cert-secret"},
    };
    for (size_t i = 0; i < COUNT_OF(conflicts); i++) {
        for (Str rest = str_from(conflicts[i].flags), name; str_next_part(&rest, ',', &name);) {
            if (!args_has(args, str_chars(str_copy(args->arena, name))))
                continue;
            diag_set_fix(diag, "%s", conflicts[i].instead);
            return diag_fail(diag, NO_SPAN, "--%.*s cannot go with --register", STR_ARG(name));
        }
    }
    return true;
}

static bool read_name(const Args *args, const char *flag, NameRule rule, Str *inout, Diag *diag) {
    if (!args_has(args, flag))
        return true;
    *inout = args_text(args, flag, "");
    const char *problem = names_problem(rule, *inout);
    return !problem || diag_fail(diag, NO_SPAN, "--%s '%.*s': %s", flag, STR_ARG(*inout), problem);
}

static bool read_address(const Args *args, ManagerOptions *out, Diag *diag) {
    if (!args_has(args, "register-url")) {
        out->certs.host = str_format(args->arena, "%.*s.%.*s.svc", STR_ARG(out->name),
                                     STR_ARG(out->namespace_name));
        return true;
    }
    Url url;
    if (!url_parse(args->arena, args_text(args, "register-url", ""), "https", &url, diag) ||
        !cert_check_name(url.host, diag))
        return diag_fail(diag, NO_SPAN, "--register-url: %s", diag->message);
    if (!url_is_https(&url) || url.user.len > 0 || (url.path.len > 0 && !str_is(url.path, "/")))
        return diag_fail(diag, NO_SPAN, "--register-url must be https://HOST[:PORT] and no more");
    out->url = url_origin(args->arena, &url);
    out->certs.host = url.host;
    return true;
}

static bool read_seconds(const Args *args, const char *flag, int64_t min, int64_t *inout,
                         Diag *diag) {
    uint64_t millis = (uint64_t)*inout * 1000;
    if (!args_millis(args, flag, &millis, diag))
        return false;
    *inout = (int64_t)(millis / 1000);
    return (*inout >= min && *inout <= MAX_DURATION) ||
           diag_fail(diag, NO_SPAN, "--%s must be from %ds to 100 years", flag, (int)min);
}

static bool read_lifetimes(const Args *args, ManagerOptions *out, Diag *diag) {
    CertOptions *certs = &out->certs;
    if (out->cert_secret.len && (args_has(args, "cert-lifetime") || args_has(args, "ca-lifetime")))
        return diag_fail(diag, NO_SPAN,
                         "lifetimes are for certificates that usher makes, not for --cert-secret");
    certs->leaf_lifetime = DEFAULT_LEAF_LIFETIME;
    certs->ca_lifetime = DEFAULT_CA_LIFETIME;
    if (!read_seconds(args, "cert-lifetime", CERT_MIN_LEAF_LIFETIME, &certs->leaf_lifetime, diag) ||
        !read_seconds(args, "ca-lifetime", CERT_MIN_CA_LIFETIME, &certs->ca_lifetime, diag))
        return false;
    int64_t third = certs->ca_lifetime / 3;
    certs->overlap = third < DEFAULT_OVERLAP ? third : DEFAULT_OVERLAP;
    if (!read_seconds(args, "ca-overlap", CERT_MIN_OVERLAP, &certs->overlap, diag))
        return false;
    // A rotation begins when a third of the CA's life is left, and must end before the CA expires.
    return certs->overlap <= third ||
           diag_fail(diag, NO_SPAN, "--ca-overlap can be at most a third of --ca-lifetime");
}

static bool read_overlay(const Args *args, const KubeConfig *cluster, UsherConfigOverlay *out,
                         Diag *diag) {
    if (!adoption_flags_read(args, &out->adoption, diag))
        return false;
    if (args_has(args, "workloads"))
        out->replaced =
            MAP_OF(args->arena, FIELD("workloads", value_string(args_text(args, "workloads", ""))));
    if (out->adoption.has_native) {
        diag_set_fix(diag, "give it to `usher audit` or `usher controller`");
        return diag_fail(
            diag, NO_SPAN,
            "--adopt " ADOPT_NATIVE
            " is only for audits, since the API server enforces those policies itself");
    }
    bool adopts = out->adoption.engines.len > 0;
    if (!adopts && args_has(args, "exception-namespace") && !args_has(args, "register"))
        return diag_fail(diag, NO_SPAN, "--exception-namespace needs --adopt");
    if (cluster || (!adopts && !args_has(args, "register")))
        return true;
    diag_set_fix(diag, "outside a pod, add --kubeconfig FILE");
    return diag_fail(diag, NO_SPAN, "--%s needs a cluster",
                     args_has(args, "register") ? "register" : "adopt");
}

bool register_flags_read(const Args *args, const KubeConfig *cluster, ManagerOptions *options,
                         Diag *diag) {
    *options = (ManagerOptions){0};
    if (!read_overlay(args, cluster, &options->overlay, diag))
        return false;
    bool is_in_pod = cluster && !args_has(args, "kubeconfig") && cluster->namespace_name.len > 0;
    options->namespace_name = is_in_pod ? cluster->namespace_name : STR(USHER_DEFAULT_NAMESPACE);
    if (!args_has(args, "register")) {
        for (const Flag *flag = register_flags; flag->name; flag++)
            if (args_has(args, flag->name) &&
                !(cluster && strcmp(flag->name, "usher-namespace") == 0))
                return diag_fail(diag, NO_SPAN, "--%s needs --register", flag->name);
        return read_name(args, "usher-namespace", NAME_DNS_LABEL, &options->namespace_name, diag);
    }
    options->client_ca_path = args_text(args, "client-ca", "");
    return check_no_conflicts(args, diag) &&
           read_name(args, "register", NAME_DNS_1035_LABEL, &options->name, diag) &&
           read_name(args, "usher-namespace", NAME_DNS_LABEL, &options->namespace_name, diag) &&
           read_name(args, "cert-secret", NAME_DNS_SUBDOMAIN, &options->cert_secret, diag) &&
           read_address(args, options, diag) && read_lifetimes(args, options, diag) &&
           (!args->arena->exhausted || diag_no_memory(diag));
}

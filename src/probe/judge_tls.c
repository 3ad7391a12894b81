#include "probe/judge.h"

#include "base/number.h"
#include "host/clock.h"

#define KUBEADM_CA "/etc/kubernetes/pki/ca.crt"
#define MOST_LISTED 12

static bool failed_with(const Judge *judge, long code) {
    return str_has_suffix(str_from(judge->attempt->failure->diag.message),
                          str_from(X509_verify_cert_error_string(code)));
}

static bool is_trusted(const Judge *judge) {
    const HealthAttempt *attempt = judge->attempt;
    // OpenSSL builds the chain before it looks at names, dates or uses.
    if (failed_with(judge, X509_V_ERR_INVALID_PURPOSE))
        return true;
    Diag unused = {0};
    if (attempt->ca.len)
        return cert_verify_signatures((Pem){.text = attempt->chain}, (Pem){.text = attempt->ca},
                                      &unused);
    return !failed_with(judge, X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT) &&
           !failed_with(judge, X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN) &&
           !failed_with(judge, X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT) &&
           !failed_with(judge, X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY);
}

// Kubernetes names the CA that a component makes for itself HOST-ca@SECONDS.
static bool is_self_made(const CertInfo *cert) {
    size_t at = str_find(cert->issuer, STR("-ca@"));
    uint64_t seconds;
    return at != STR_NPOS && number_parse_uint(str_skip(cert->issuer, at + 4), 10, &seconds);
}

static void try_with_ca(Judge *judge, Str path) {
    judge->verdict.next_target = judge->target->given;
    judge->verdict.next_trust.ca_path = path;
}

static void judge_self_made(Judge *judge, const CertInfoVec *roots) {
    const Component *component = judge->target->component;
    judge_fault(judge, "self-signed",
                "%s made its own certificate, which no CA has signed, not even the cluster's",
                component ? component->name : "the server");
    if (roots->len && is_self_made(&roots->items[0]))
        judge_evidence(judge, "%.*s is of another start or another server: its issuer is %.*s",
                       STR_ARG(judge->trust->ca_path), STR_ARG(roots->items[0].issuer));
    if (judge->trust->cert_path.len)
        judge_evidence(judge, "a client certificate cannot help: it names the caller");
    if (component && str_is(str_from(component->name), "kube-apiserver")) {
        judge_fix(judge, "It keeps it in its --cert-dir, by default /var/run/kubernetes, so trust "
                         "that file.");
        try_with_ca(judge, STR("/var/run/kubernetes/apiserver.crt"));
    } else if (component) {
        Str folder = str_format(judge->arena, "/var/lib/%s", component->name);
        judge_fix(judge,
                  "By default it is held in memory and is new at every start, so no file can "
                  "verify it. Start %s with --cert-dir=%.*s (in a static pod, on a hostPath "
                  "volume) and trust the file that it keeps there.",
                  component->name, STR_ARG(folder));
        try_with_ca(judge, str_format(judge->arena, "%s/%s", folder.ptr, component->own_cert));
    } else {
        judge_fix(judge, "Unless it has a --cert-dir, it is held in memory and is new at every "
                         "start. Start it with one, and give --ca the .crt file that it keeps "
                         "there.");
    }
    judge_fix(judge,
              "Or start it with --tls-cert-file and --tls-private-key-file for %s, and give --ca "
              "their CA.",
              str_chars(judge->target->url.host));
}

static void judge_authority(Judge *judge, const CertInfoVec *roots) {
    const CertInfoVec *certs = &judge->verdict.certs;
    const CertInfo *top = &certs->items[certs->len - 1];
    Str ca_path = judge->trust->ca_path;
    if (is_self_made(top)) {
        judge_self_made(judge, roots);
        return;
    }
    judge_fault(judge, "unknown-authority", "the certificate comes from %.*s, which is not in %.*s",
                STR_ARG(top->issuer), STR_ARG(ca_path.len ? ca_path : STR("the system's roots")));
    for (size_t i = 0; i < size_min(roots->len, MOST_LISTED); i++) {
        bool is_namesake = str_eq(roots->items[i].subject, top->issuer);
        judge_evidence(judge, "%.*s holds %.*s%s", STR_ARG(ca_path),
                       STR_ARG(roots->items[i].subject),
                       is_namesake ? ", of the same name but with another key: the CA was made "
                                     "anew, or this is another cluster's"
                                   : "");
    }
    judge_fix(judge, "Give --ca the certificate of %.*s, from a source that you trust.",
              STR_ARG(top->issuer));
    if (str_is(top->issuer, "CN=kubernetes") && !str_is(ca_path, KUBEADM_CA)) {
        judge_fix(judge, "kubeadm keeps it in " KUBEADM_CA ", and a kubeconfig has it as "
                         "certificate-authority-data.");
        try_with_ca(judge, STR(KUBEADM_CA));
    }
}

static bool judge_dates(Judge *judge, const CertInfo *cert, const char *role) {
    int64_t now = judge->attempt->now;
    if (now >= cert->not_before && now <= cert->not_after)
        return false;
    Buf date = buf_in(judge->arena), today = buf_in(judge->arena);
    bool is_over = now > cert->not_after;
    clock_add_date(&date, is_over ? cert->not_after : cert->not_before);
    clock_add_date(&today, now);
    judge_fault(judge, is_over ? "expired" : "not-yet-valid", "the %s %.*s %s %s", role,
                STR_ARG(cert->subject), is_over ? "expired at" : "is not valid until",
                buf_cstr(&date));
    judge_evidence(judge, "this machine's clock says %s", buf_cstr(&today));
    if (!is_over)
        judge_fix(judge, "Set the clocks of this machine and of the one that issued it.");
    else if (is_self_made(cert))
        judge_fix(judge, "Delete the pair from its --cert-dir and restart it: it makes a new one.");
    else
        judge_fix(judge, "Renew it (with kubeadm: kubeadm certs renew) and restart the server.");
    return true;
}

static void judge_all_dates(Judge *judge, const CertInfoVec *roots) {
    const CertInfoVec *certs = &judge->verdict.certs;
    for (size_t i = 0; i < certs->len; i++)
        if (judge_dates(judge, &certs->items[i], i == 0 ? "certificate" : "CA certificate"))
            return;
    if (!failed_with(judge, X509_V_ERR_CERT_HAS_EXPIRED) &&
        !failed_with(judge, X509_V_ERR_CERT_NOT_YET_VALID))
        return;
    for (size_t i = 0; i < roots->len; i++)
        if (str_eq(roots->items[i].subject, certs->items[certs->len - 1].issuer) &&
            judge_dates(judge, &roots->items[i], "CA certificate"))
            return;
}

static void judge_name(Judge *judge) {
    const CertInfo *leaf = &judge->verdict.certs.items[0];
    Str host = judge->target->url.host, name = judge->trust->server_name, usable = STR("");
    if (name.len == 0)
        name = str_slice(host, 0, str_find_char(host, '%'));
    if (cert_covers(leaf, name))
        return;
    Buf listed = buf_in(judge->arena);
    size_t dns = leaf->dns_names.len, count = dns + leaf->ips.len;
    for (size_t i = 0; i < size_min(count, MOST_LISTED); i++) {
        Str one = i < dns ? leaf->dns_names.items[i] : leaf->ips.items[i - dns];
        Diag unused = {0};
        buf_printf(&listed, "%s%.*s", i ? ", " : "", STR_ARG(one));
        if (usable.len == 0 && !str_has_prefix(one, STR("*")) && cert_check_name(one, &unused))
            usable = one;
    }
    if (count == 0)
        judge_fault(judge, "wrong-name",
                    "the certificate has no subjectAltName, and its common name does not count");
    else
        judge_fault(judge, "wrong-name", "the certificate is for %s%s, not for %.*s",
                    buf_cstr(&listed), count > MOST_LISTED ? " and more" : "", STR_ARG(name));
    judge_fix(judge, "Have it issued with %.*s as a subjectAltName%s.", STR_ARG(name),
              count ? ", or, if this is the right server, give --server-name one of its names"
                    : "");
    if (usable.len) {
        judge->verdict.next_target = judge->target->given;
        judge->verdict.next_trust.server_name = usable;
    }
}

bool judge_certificate(Judge *judge) {
    if (judge->verdict.certs.len == 0)
        return false;
    CertInfoVec roots = {0};
    Diag unused = {0};
    if (!cert_inspect(judge->arena, (Pem){.text = judge->attempt->ca}, &roots, &unused))
        roots.len = 0;
    if (!is_trusted(judge))
        judge_authority(judge, &roots);
    judge_all_dates(judge, &roots);
    judge_name(judge);
    if (failed_with(judge, X509_V_ERR_INVALID_PURPOSE)) {
        judge_fault(judge, "wrong-usage", "the certificate is not meant for a server");
        judge_fix(judge, "Have it issued with the extended key usage serverAuth.");
    }
    return judge->verdict.cause != NULL;
}

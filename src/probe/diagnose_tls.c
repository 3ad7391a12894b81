#include "probe/diagnose.h"

#include "base/number.h"
#include "host/clock.h"

#define KUBEADM_CA "/etc/kubernetes/pki/ca.crt"
#define MOST_LISTED 12

static bool failed_with(const HealthDiagnosis *diagnosis, long code) {
    return diagnosis->attempt->failure->cause.verify_error == code;
}

static bool is_trusted(const HealthDiagnosis *diagnosis) {
    const HealthAttempt *attempt = diagnosis->attempt;
    // OpenSSL checks key usage only after it has built a chain to a trusted root.
    if (failed_with(diagnosis, X509_V_ERR_INVALID_PURPOSE))
        return true;
    Diag unused = {0};
    if (attempt->ca.len)
        return cert_verify_signatures((Pem){.text = attempt->chain}, (Pem){.text = attempt->ca},
                                      &unused);
    return !tls_is_unknown_issuer(attempt->failure->cause.verify_error);
}

// A Kubernetes component that generates its own certificate names the CA HOST-ca@SECONDS.
static bool is_self_generated(const CertInfo *cert) {
    size_t at = str_find(cert->issuer, STR("-ca@"));
    uint64_t seconds;
    return at != STR_NPOS && number_parse_uint(str_skip(cert->issuer, at + 4), 10, &seconds);
}

static void suggest_ca(HealthDiagnosis *diagnosis, Str path) {
    diagnosis->verdict.next_target = diagnosis->target->given;
    diagnosis->verdict.next_tls_options.ca_path = path;
}

static void diagnose_self_generated(HealthDiagnosis *diagnosis, const CertInfoVec *roots) {
    const HealthComponent *component = diagnosis->target->component;
    diagnosis_add_cause(
        diagnosis, "self-signed",
        "%s made its own certificate, which no CA has signed, not even the cluster's",
        component ? component->name : "the server");
    if (roots->len && is_self_generated(&roots->items[0]))
        diagnosis_add_evidence(
            diagnosis, "%.*s is of another start or another server: its issuer is %.*s",
            STR_ARG(diagnosis->tls_options->ca_path), STR_ARG(roots->items[0].issuer));
    if (diagnosis->tls_options->cert_path.len)
        diagnosis_add_evidence(diagnosis, "a client certificate cannot help: it names the caller");
    if (component && str_is(str_from(component->name), "kube-apiserver")) {
        diagnosis_add_fix(diagnosis,
                          "It keeps it in its --cert-dir, by default /var/run/kubernetes, so trust "
                          "that file.");
        suggest_ca(diagnosis, STR("/var/run/kubernetes/apiserver.crt"));
    } else if (component) {
        Str folder = str_format(diagnosis->arena, "/var/lib/%s", component->name);
        diagnosis_add_fix(
            diagnosis,
            "By default it is held in memory and is new at every start, so no file can "
            "verify it. Start %s with --cert-dir=%.*s (in a static pod, on a hostPath "
            "volume) and trust the file that it keeps there.",
            component->name, STR_ARG(folder));
        suggest_ca(diagnosis,
                   str_format(diagnosis->arena, "%s/%s", folder.ptr, component->own_cert));
    } else {
        diagnosis_add_fix(diagnosis,
                          "Unless it has a --cert-dir, it is held in memory and is new at every "
                          "start. Start it with one, and give --ca the .crt file that it keeps "
                          "there.");
    }
    diagnosis_add_fix(
        diagnosis,
        "Or start it with --tls-cert-file and --tls-private-key-file for %s, and give --ca "
        "their CA.",
        str_chars(diagnosis->target->url.host));
}

static void diagnose_authority(HealthDiagnosis *diagnosis, const CertInfoVec *roots) {
    const CertInfoVec *certs = &diagnosis->verdict.certs;
    const CertInfo *top = &certs->items[certs->len - 1];
    Str ca_path = diagnosis->tls_options->ca_path;
    if (is_self_generated(top)) {
        diagnose_self_generated(diagnosis, roots);
        return;
    }
    diagnosis_add_cause(
        diagnosis, "unknown-authority", "the certificate comes from %.*s, which is not in %.*s",
        STR_ARG(top->issuer), STR_ARG(ca_path.len ? ca_path : STR("the system's roots")));
    for (size_t i = 0; i < size_min(roots->len, MOST_LISTED); i++) {
        bool has_same_name = str_eq(roots->items[i].subject, top->issuer);
        diagnosis_add_evidence(
            diagnosis, "%.*s holds %.*s%s", STR_ARG(ca_path), STR_ARG(roots->items[i].subject),
            has_same_name ? ", of the same name but with another key: the CA was made "
                            "anew, or this is another cluster's"
                          : "");
    }
    diagnosis_add_fix(diagnosis, "Give --ca the certificate of %.*s, from a source that you trust.",
                      STR_ARG(top->issuer));
    if (str_is(top->issuer, "CN=kubernetes") && !str_is(ca_path, KUBEADM_CA)) {
        diagnosis_add_fix(diagnosis,
                          "kubeadm keeps it in " KUBEADM_CA ", and a kubeconfig has it as "
                          "certificate-authority-data.");
        suggest_ca(diagnosis, STR(KUBEADM_CA));
    }
}

static bool diagnose_dates(HealthDiagnosis *diagnosis, const CertInfo *cert, const char *role) {
    int64_t now = diagnosis->attempt->now;
    if (now >= cert->not_before && now <= cert->not_after)
        return false;
    Buf date = buf_in(diagnosis->arena), today = buf_in(diagnosis->arena);
    bool is_expired = now > cert->not_after;
    clock_add_date(&date, is_expired ? cert->not_after : cert->not_before);
    clock_add_date(&today, now);
    diagnosis_add_cause(diagnosis, is_expired ? "expired" : "not-yet-valid", "the %s %.*s %s %s",
                        role, STR_ARG(cert->subject),
                        is_expired ? "expired at" : "is not valid until", buf_cstr(&date));
    diagnosis_add_evidence(diagnosis, "this machine's clock says %s", buf_cstr(&today));
    if (!is_expired)
        diagnosis_add_fix(diagnosis,
                          "Set the clocks of this machine and of the one that issued it.");
    else if (is_self_generated(cert))
        diagnosis_add_fix(
            diagnosis, "Delete the pair from its --cert-dir and restart it: it makes a new one.");
    else
        diagnosis_add_fix(diagnosis,
                          "Renew it (with kubeadm: kubeadm certs renew) and restart the server.");
    return true;
}

static void diagnose_all_dates(HealthDiagnosis *diagnosis, const CertInfoVec *roots) {
    const CertInfoVec *certs = &diagnosis->verdict.certs;
    for (size_t i = 0; i < certs->len; i++)
        if (diagnose_dates(diagnosis, &certs->items[i], i == 0 ? "certificate" : "CA certificate"))
            return;
    if (!failed_with(diagnosis, X509_V_ERR_CERT_HAS_EXPIRED) &&
        !failed_with(diagnosis, X509_V_ERR_CERT_NOT_YET_VALID))
        return;
    for (size_t i = 0; i < roots->len; i++)
        if (str_eq(roots->items[i].subject, certs->items[certs->len - 1].issuer) &&
            diagnose_dates(diagnosis, &roots->items[i], "CA certificate"))
            return;
}

static void diagnose_name(HealthDiagnosis *diagnosis) {
    const CertInfo *leaf = &diagnosis->verdict.certs.items[0];
    Str host = diagnosis->target->url.host, name = diagnosis->tls_options->server_name,
        usable = STR("");
    if (name.len == 0)
        name = str_slice(host, 0, str_find_char(host, '%'));
    if (cert_covers(leaf, name))
        return;
    Buf listed = buf_in(diagnosis->arena);
    size_t dns = leaf->dns_names.len, count = dns + leaf->ips.len;
    for (size_t i = 0; i < size_min(count, MOST_LISTED); i++) {
        Str one = i < dns ? leaf->dns_names.items[i] : leaf->ips.items[i - dns];
        Diag unused = {0};
        buf_printf(&listed, "%s%.*s", i ? ", " : "", STR_ARG(one));
        if (usable.len == 0 && !str_has_prefix(one, STR("*")) && cert_check_name(one, &unused))
            usable = one;
    }
    if (count == 0)
        diagnosis_add_cause(
            diagnosis, "wrong-name",
            "the certificate has no subjectAltName, and its common name does not count");
    else
        diagnosis_add_cause(diagnosis, "wrong-name", "the certificate is for %s%s, not for %.*s",
                            buf_cstr(&listed), count > MOST_LISTED ? " and more" : "",
                            STR_ARG(name));
    diagnosis_add_fix(
        diagnosis, "Have it issued with %.*s as a subjectAltName%s.", STR_ARG(name),
        count ? ", or, if this is the right server, give --server-name one of its names" : "");
    if (usable.len) {
        diagnosis->verdict.next_target = diagnosis->target->given;
        diagnosis->verdict.next_tls_options.server_name = usable;
    }
}

bool diagnose_certificate(HealthDiagnosis *diagnosis) {
    if (diagnosis->verdict.certs.len == 0)
        return false;
    CertInfoVec roots = {0};
    Diag unused = {0};
    if (!cert_inspect(diagnosis->arena, (Pem){.text = diagnosis->attempt->ca}, &roots, &unused))
        roots.len = 0;
    if (!is_trusted(diagnosis))
        diagnose_authority(diagnosis, &roots);
    diagnose_all_dates(diagnosis, &roots);
    diagnose_name(diagnosis);
    if (failed_with(diagnosis, X509_V_ERR_INVALID_PURPOSE)) {
        diagnosis_add_cause(diagnosis, "wrong-usage", "the certificate is not meant for a server");
        diagnosis_add_fix(diagnosis, "Have it issued with the extended key usage serverAuth.");
    }
    return diagnosis->verdict.cause != NULL;
}

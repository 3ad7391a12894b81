#include "probe/diagnose.h"

#include "base/utf8.h"
#include "data/json.h"
#include "net/http.h"

#include <errno.h>

#define EXCERPT_LENGTH 200

void diagnosis_add_cause(HealthDiagnosis *diagnosis, const char *cause, const char *format, ...) {
    Buf text = buf_in(diagnosis->arena);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (diagnosis->verdict.cause) {
        diagnosis_add_evidence(diagnosis, "also, %s", buf_cstr(&text));
        return;
    }
    diagnosis->verdict.cause = cause;
    diagnosis->verdict.summary = buf_str(&text);
}

void diagnosis_add_evidence(HealthDiagnosis *diagnosis, const char *format, ...) {
    Buf text = buf_in(diagnosis->arena);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    (void)VEC_PUSH(diagnosis->arena, &diagnosis->verdict.evidence, buf_str(&text));
}

void diagnosis_add_fix(HealthDiagnosis *diagnosis, const char *format, ...) {
    Buf text = buf_in(diagnosis->arena);
    if (diagnosis->verdict.fix.len)
        buf_printf(&text, "%.*s ", STR_ARG(diagnosis->verdict.fix));
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    diagnosis->verdict.fix = buf_str(&text);
}

static void suggest_target(HealthDiagnosis *diagnosis, uint16_t port, Str path) {
    diagnosis->verdict.next_target =
        health_target_moved(diagnosis->arena, diagnosis->target, port, path);
}

// ---- No reply ----

static bool diagnose_retired_port(HealthDiagnosis *diagnosis) {
    const HealthComponent *component = diagnosis->target->component;
    if (!component || diagnosis->target->url.port != component->retired_port)
        return false;
    diagnosis_add_cause(diagnosis, "retired-port",
                        "%u is the plain-HTTP port of %s, which has been retired",
                        component->retired_port, component->name);
    diagnosis_add_fix(diagnosis, "It serves HTTPS on %u.", component->port);
    suggest_target(diagnosis, component->port, str_from(component->path));
    return true;
}

static void diagnose_plain_url(HealthDiagnosis *diagnosis) {
    if (diagnose_retired_port(diagnosis))
        return;
    uint16_t port = diagnosis->target->url.port;
    diagnosis_add_cause(diagnosis, "plain-http",
                        "plain HTTP cannot show who answers, so nothing was sent");
    diagnosis_add_fix(diagnosis, "Probe the server's HTTPS port.");
    if (port == 8080)
        diagnosis_add_fix(diagnosis,
                          "If this is kube-apiserver, 8080 has been retired in favour of 6443.");
    else
        suggest_target(diagnosis, port == 80 ? 443 : port, health_target_path(diagnosis->target));
}

static void diagnose_refused(HealthDiagnosis *diagnosis, Str address) {
    const HealthComponent *component = diagnosis->target->component;
    diagnosis_add_cause(diagnosis, "refused", "nothing listens on %.*s", STR_ARG(address));
    diagnosis_add_fix(diagnosis, "Check that it runs; if it is still starting, add --wait 60s.");
    if (component)
        diagnosis_add_fix(
            diagnosis,
            "If its --bind-address or --secure-port differ, name them, as in "
            "%s@HOST:PORT. One that is bound to 127.0.0.1 can be probed only from its node.",
            component->name);
}

static void diagnose_timeout(HealthDiagnosis *diagnosis, Str address) {
    if (diagnosis->attempt->failure->timed_out_connecting) {
        diagnosis_add_cause(diagnosis, "timeout", "%.*s does not take the connection",
                            STR_ARG(address));
        diagnosis_add_fix(
            diagnosis,
            "Packets are dropped: check that the host is up, and that firewalls admit TCP "
            "port %u from here.",
            diagnosis->target->url.port);
        return;
    }
    diagnosis_add_cause(diagnosis, "timeout", "%.*s did not answer in time", STR_ARG(address));
    diagnosis_add_fix(diagnosis,
                      "If it is merely slow, raise --timeout. Otherwise it hangs, or a load "
                      "balancer or proxy before it has nothing to pass the connection to.");
}

static bool is_about_client_certificate(int alert, bool server_sent_certificate) {
    switch (alert) {
    case SSL_AD_CERTIFICATE_REQUIRED:
    case SSL_AD_BAD_CERTIFICATE:
    case SSL_AD_UNSUPPORTED_CERTIFICATE:
    case SSL_AD_CERTIFICATE_REVOKED:
    case SSL_AD_CERTIFICATE_EXPIRED:
    case SSL_AD_CERTIFICATE_UNKNOWN:
    case SSL_AD_UNKNOWN_CA:
        return true;
    default: // TLS 1.2 has no alert of its own for a missing client certificate
        return alert == SSL_AD_HANDSHAKE_FAILURE && server_sent_certificate;
    }
}

// This applies to every kind of failure, because under TLS 1.3 the server's alert about the client
// certificate arrives only after the handshake.
static bool diagnose_client_certificate(HealthDiagnosis *diagnosis) {
    if (!is_about_client_certificate(diagnosis->attempt->failure->cause.tls_alert,
                                     diagnosis->verdict.certs.len > 0))
        return false;
    if (diagnosis->tls_options->cert_path.len)
        diagnosis_add_cause(diagnosis, "client-certificate",
                            "the server refused the client certificate %.*s",
                            STR_ARG(diagnosis->tls_options->cert_path));
    else
        diagnosis_add_cause(diagnosis, "client-certificate",
                            "the server demands a client certificate");
    diagnosis_add_fix(diagnosis,
                      "Give --cert and --key a current pair from a CA that the server trusts.");
    return true;
}

static void diagnose_failure(HealthDiagnosis *diagnosis) {
    const HttpFailure *failure = diagnosis->attempt->failure;
    Str address = url_address(diagnosis->arena, &diagnosis->target->url);
    bool is_plain = failure->cause.not_tls;
    if ((is_plain || failure->kind == HTTP_FAILED_CONNECT) && diagnose_retired_port(diagnosis))
        return;
    if (diagnose_client_certificate(diagnosis) ||
        (failure->kind == HTTP_FAILED_TLS && diagnose_certificate(diagnosis)))
        return;
    if (failure->kind == HTTP_FAILED_PROXY) {
        diagnosis_add_cause(diagnosis, "proxy", "the proxy did not connect to %.*s",
                            STR_ARG(address));
        diagnosis_add_fix(diagnosis, "Correct HTTPS_PROXY, or add %s to NO_PROXY.",
                          str_chars(diagnosis->target->url.host));
    } else if (is_plain) {
        diagnosis_add_cause(diagnosis, "plain-http", "%.*s answers in plain text, not TLS",
                            STR_ARG(address));
        diagnosis_add_fix(diagnosis,
                          "Probe the server's HTTPS port, or give it a certificate for this one.");
    } else if (failure->kind == HTTP_FAILED_LOOKUP) {
        diagnosis_add_cause(diagnosis, "no-such-host", "the name %s does not resolve",
                            str_chars(diagnosis->target->url.host));
        diagnosis_add_fix(diagnosis,
                          "Correct it, or dial an address and give the name as --server-name.");
    } else if (failure->kind == HTTP_FAILED_CONNECT &&
               failure->cause.system_error == ECONNREFUSED) {
        diagnose_refused(diagnosis, address);
    } else if (failure->kind == HTTP_FAILED_CONNECT) {
        diagnosis_add_cause(diagnosis, "unreachable", "%.*s cannot be reached from here",
                            STR_ARG(address));
        diagnosis_add_fix(diagnosis, "Check the address, and this machine's routes to it.");
    } else if (failure->kind == HTTP_FAILED_TIMEOUT) {
        diagnose_timeout(diagnosis, address);
    } else if (failure->kind == HTTP_FAILED_TLS) {
        diagnosis_add_cause(diagnosis, "handshake", "no TLS handshake succeeds with %.*s",
                            STR_ARG(address));
        diagnosis_add_fix(diagnosis,
                          "The server must offer TLS 1.2 or newer, and HTTP/1.1. A load balancer "
                          "hangs up like this if it has no backend, or needs --server-name.");
    } else {
        diagnosis_add_cause(diagnosis, "bad-reply", "%.*s gave no whole HTTP reply",
                            STR_ARG(address));
        diagnosis_add_fix(diagnosis,
                          "Check that this is the port for HTTPS, and read the server's log.");
        if (diagnosis->tls_options->cert_path.len == 0 && failure->kind == HTTP_FAILED_BROKEN &&
            !failure->reply_started)
            diagnosis_add_fix(diagnosis,
                              "Some hang up like this for want of a client certificate (--cert).");
    }
}

// ---- A reply ----

// Reads the lines of a verbose reply, such as "[+]ping ok" and "[-]etcd failed: reason withheld".
static void read_checks(HealthDiagnosis *diagnosis, Str body) {
    for (Str line; str_next_part(&body, '\n', &line);) {
        HealthCheck check = {.ok = str_take_prefix(&line, STR("[+]"))};
        if (!check.ok && !str_take_prefix(&line, STR("[-]")))
            continue;
        str_cut(str_trim(line), ' ', &check.name, &check.reason);
        if (!str_take_prefix(&check.reason, STR("failed: ")) && str_is(check.reason, "ok"))
            check.reason = STR("");
        if (!VEC_PUSH(diagnosis->arena, &diagnosis->verdict.checks, check))
            return;
    }
}

static void quote_body(HealthDiagnosis *diagnosis) {
    Str text = diagnosis->attempt->body;
    Value json;
    Diag unused = {0};
    if (json_parse_text(diagnosis->arena, text, &json, &unused) && value_text(json, "message").len)
        text = value_text(json, "message");
    text = str_trim(text);
    Str excerpt = str_slice(text, 0, utf8_offset(text, EXCERPT_LENGTH));
    if (excerpt.len)
        diagnosis_add_evidence(diagnosis, "it says: %.*s%s", STR_ARG(excerpt),
                               excerpt.len < text.len ? "..." : "");
}

static bool diagnose_checks(HealthDiagnosis *diagnosis) {
    size_t failed = 0;
    Str first = STR("");
    for (size_t i = 0; i < diagnosis->verdict.checks.len; i++)
        if (!diagnosis->verdict.checks.items[i].ok && failed++ == 0)
            first = diagnosis->verdict.checks.items[i].name;
    if (failed == 0)
        return false;
    diagnosis_add_cause(diagnosis, "unhealthy", "%zu of its %zu checks %s", failed,
                        diagnosis->verdict.checks.len, failed == 1 ? "fails" : "fail");
    diagnosis_add_fix(
        diagnosis,
        "The reasons are in its log, and at %.*s/%.*s for a client that may read that. If "
        "it is still starting, add --wait 60s.",
        STR_ARG(health_target_path(diagnosis->target)), STR_ARG(first));
    return true;
}

static void diagnose_unauthorized(HealthDiagnosis *diagnosis) {
    if (diagnosis->tls_options->cert_path.len) {
        diagnosis_add_cause(diagnosis, "unauthorized",
                            "the server does not accept the certificate %.*s (401)",
                            STR_ARG(diagnosis->tls_options->cert_path));
        diagnosis_add_fix(diagnosis,
                          "Use a current one from the CA of its --client-ca-file, or leave --cert "
                          "and --key out: health paths are open to all by default.");
        return;
    }
    diagnosis_add_cause(diagnosis, "unauthorized", "the server takes no anonymous requests (401)");
    diagnosis_add_fix(diagnosis,
                      "Give --cert and --key a pair from the CA of its --client-ca-file.");
}

// Suggests the component's usual path, if the target has another. Returns whether it did.
static bool suggest_usual_path(HealthDiagnosis *diagnosis) {
    const HealthComponent *component = diagnosis->target->component;
    if (!component || str_is(health_target_path(diagnosis->target), component->path))
        return false;
    suggest_target(diagnosis, diagnosis->target->url.port, str_from(component->path));
    return true;
}

static void diagnose_status(HealthDiagnosis *diagnosis) {
    int status = diagnosis->attempt->status;
    Str path = health_target_path(diagnosis->target);
    if (diagnose_checks(diagnosis) || status / 100 == 2)
        return;
    if (status == 401) {
        diagnose_unauthorized(diagnosis);
    } else if (status == 403) {
        diagnosis_add_cause(diagnosis, "forbidden", "this client may not read %.*s (403)",
                            STR_ARG(path));
        diagnosis_add_fix(
            diagnosis,
            "Only /healthz, /livez and /readyz are open to all. For another path, give "
            "--cert and --key of a user whose ClusterRole has get on the nonResourceURL "
            "%.*s.",
            STR_ARG(path));
        suggest_usual_path(diagnosis);
    } else if (status == 404) {
        diagnosis_add_cause(diagnosis, "not-found", "the server has no %.*s (404)", STR_ARG(path));
        if (suggest_usual_path(diagnosis))
            diagnosis_add_fix(diagnosis, "Every release of %s serves %s.",
                              diagnosis->target->component->name,
                              diagnosis->target->component->path);
        else
            diagnosis_add_fix(diagnosis,
                              "Check the port and the path: /healthz is the one that most serve.");
    } else if (status / 100 == 3) {
        diagnosis_add_cause(diagnosis, "redirect", "the server redirects to '%.*s' (%d)",
                            STR_ARG(diagnosis->attempt->location), status);
        diagnosis_add_fix(diagnosis,
                          "Redirects are not followed. If that is the health check, probe it.");
    } else {
        diagnosis_add_cause(diagnosis, "unhealthy", "the server answers %d %s", status,
                            http_reason(status));
        diagnosis_add_fix(diagnosis, "Read its log. If it is still starting, add --wait 60s.");
    }
    quote_body(diagnosis);
}

HealthVerdict health_diagnose(Arena *arena, const HealthTarget *target,
                              const HealthTlsOptions *tls_options, const HealthAttempt *attempt) {
    HealthDiagnosis diagnosis = {.arena = arena,
                                 .target = target,
                                 .tls_options = tls_options,
                                 .attempt = attempt,
                                 .verdict = {.next_tls_options = *tls_options}};
    if (!attempt) {
        diagnose_plain_url(&diagnosis);
        return diagnosis.verdict;
    }
    Diag unused = {0};
    if (!cert_inspect(arena, (Pem){STR("the server"), attempt->chain}, &diagnosis.verdict.certs,
                      &unused))
        diagnosis.verdict.certs.len = 0;
    if (attempt->failure) {
        diagnose_failure(&diagnosis);
        diagnosis_add_evidence(&diagnosis, "%s", attempt->failure->diag.message);
    } else {
        diagnosis.verdict.verified = true;
        diagnosis.verdict.status = attempt->status;
        read_checks(&diagnosis, attempt->body);
        diagnose_status(&diagnosis);
    }
    return diagnosis.verdict;
}

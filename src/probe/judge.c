#include "probe/judge.h"

#include "base/utf8.h"
#include "data/json.h"
#include "net/http.h"

#define EXCERPT_LENGTH 200

void judge_fault(Judge *judge, const char *cause, const char *format, ...) {
    Buf text = buf_in(judge->arena);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (judge->verdict.cause) {
        judge_evidence(judge, "also, %s", buf_cstr(&text));
        return;
    }
    judge->verdict.cause = cause;
    judge->verdict.summary = buf_str(&text);
}

void judge_evidence(Judge *judge, const char *format, ...) {
    Buf text = buf_in(judge->arena);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (!VEC_PUSH(judge->arena, &judge->verdict.evidence, buf_str(&text)))
        return; // the arena remembers
}

void judge_fix(Judge *judge, const char *format, ...) {
    Buf text = buf_in(judge->arena);
    if (judge->verdict.fix.len)
        buf_printf(&text, "%.*s ", STR_ARG(judge->verdict.fix));
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    judge->verdict.fix = buf_str(&text);
}

static void try_next(Judge *judge, uint16_t port, Str path) {
    judge->verdict.next_target = health_target_moved(judge->arena, judge->target, port, path);
}

// ---- No reply ----

static bool judge_retired_port(Judge *judge) {
    const Component *component = judge->target->component;
    if (!component || judge->target->url.port != component->retired_port)
        return false;
    judge_fault(judge, "retired-port", "%u is the plain-HTTP port of %s, which has been retired",
                component->retired_port, component->name);
    judge_fix(judge, "It serves HTTPS on %u.", component->port);
    try_next(judge, component->port, str_from(component->path));
    return true;
}

static void judge_plain_url(Judge *judge) {
    if (judge_retired_port(judge))
        return;
    uint16_t port = judge->target->url.port;
    judge_fault(judge, "plain-http", "plain HTTP cannot show who answers, so nothing was sent");
    judge_fix(judge, "Probe the server's HTTPS port.");
    if (port == 8080)
        judge_fix(judge, "If this is kube-apiserver, 8080 has been retired in favour of 6443.");
    else
        try_next(judge, port == 80 ? 443 : port, health_target_path(judge->target));
}

static bool says(const Judge *judge, const char *fragment) {
    return str_contains(str_from(judge->attempt->failure->diag.message), str_from(fragment));
}

static void judge_refused(Judge *judge, Str address) {
    const Component *component = judge->target->component;
    judge_fault(judge, "refused", "nothing listens on %.*s", STR_ARG(address));
    judge_fix(judge, "Check that it runs; if it is still starting, add --wait 60s.");
    if (component)
        judge_fix(judge,
                  "If its --bind-address or --secure-port differ, name them, as in "
                  "%s@HOST:PORT. One that is bound to 127.0.0.1 can be probed only from its node.",
                  component->name);
}

static void judge_timeout(Judge *judge, Str address) {
    if (says(judge, "while connecting") && !says(judge, "proxy")) {
        judge_fault(judge, "timeout", "%.*s does not take the connection", STR_ARG(address));
        judge_fix(judge,
                  "Packets are dropped: check that the host is up, and that firewalls admit TCP "
                  "port %u from here.",
                  judge->target->url.port);
        return;
    }
    judge_fault(judge, "timeout", "%.*s did not answer in time", STR_ARG(address));
    judge_fix(judge, "If it is merely slow, raise --timeout. Otherwise it hangs, or a load "
                     "balancer or proxy before it has nothing to pass the connection to.");
}

// Under TLS 1.3 a server's objection to the client arrives only after the handshake.
static bool judge_client_certificate(Judge *judge) {
    bool objects = says(judge, "alert certificate") || says(judge, "alert bad certificate") ||
                   says(judge, "alert unknown ca") || says(judge, "unsupported certificate") ||
                   (says(judge, "alert handshake failure") && judge->verdict.certs.len > 0);
    if (!objects)
        return false;
    if (judge->trust->cert_path.len)
        judge_fault(judge, "client-certificate", "the server refused the client certificate %.*s",
                    STR_ARG(judge->trust->cert_path));
    else
        judge_fault(judge, "client-certificate", "the server demands a client certificate");
    judge_fix(judge, "Give --cert and --key a current pair from a CA that the server trusts.");
    return true;
}

static void judge_failure(Judge *judge) {
    const HttpFailure *failure = judge->attempt->failure;
    Str address = url_address(judge->arena, &judge->target->url);
    bool is_plain = says(judge, "does not speak TLS");
    if ((is_plain || failure->kind == HTTP_FAILED_CONNECT) && judge_retired_port(judge))
        return;
    if (judge_client_certificate(judge) ||
        (failure->kind == HTTP_FAILED_TLS && judge_certificate(judge)))
        return;
    if (failure->kind == HTTP_FAILED_PROXY) {
        judge_fault(judge, "proxy", "the proxy did not connect to %.*s", STR_ARG(address));
        judge_fix(judge, "Correct HTTPS_PROXY, or add %s to NO_PROXY.",
                  str_chars(judge->target->url.host));
    } else if (is_plain) {
        judge_fault(judge, "plain-http", "%.*s answers in plain text, not TLS", STR_ARG(address));
        judge_fix(judge, "Probe the server's HTTPS port, or give it a certificate for this one.");
    } else if (failure->kind == HTTP_FAILED_LOOKUP) {
        judge_fault(judge, "no-such-host", "the name %s does not resolve",
                    str_chars(judge->target->url.host));
        judge_fix(judge, "Correct it, or dial an address and give the name as --server-name.");
    } else if (failure->kind == HTTP_FAILED_CONNECT && says(judge, "refused")) {
        judge_refused(judge, address);
    } else if (failure->kind == HTTP_FAILED_CONNECT) {
        judge_fault(judge, "unreachable", "%.*s cannot be reached from here", STR_ARG(address));
        judge_fix(judge, "Check the address, and this machine's routes to it.");
    } else if (failure->kind == HTTP_FAILED_TIMEOUT) {
        judge_timeout(judge, address);
    } else if (failure->kind == HTTP_FAILED_TLS) {
        judge_fault(judge, "handshake", "no TLS handshake succeeds with %.*s", STR_ARG(address));
        judge_fix(judge, "The server must offer TLS 1.2 or newer, and HTTP/1.1. A load balancer "
                         "hangs up like this if it has no backend, or needs --server-name.");
    } else {
        judge_fault(judge, "bad-reply", "%.*s gave no whole HTTP reply", STR_ARG(address));
        judge_fix(judge, "Check that this is the port for HTTPS, and read the server's log.");
        if (judge->trust->cert_path.len == 0 && says(judge, "with no reply"))
            judge_fix(judge, "Some hang up like this for want of a client certificate (--cert).");
    }
}

// ---- A reply ----

// "[+]ping ok" or "[-]etcd failed: reason withheld".
static void read_checks(Judge *judge, Str body) {
    for (Str line; str_next_part(&body, '\n', &line);) {
        HealthCheck check = {.ok = str_take_prefix(&line, STR("[+]"))};
        if (!check.ok && !str_take_prefix(&line, STR("[-]")))
            continue;
        str_cut(str_trim(line), ' ', &check.name, &check.reason);
        if (!str_take_prefix(&check.reason, STR("failed: ")) && str_is(check.reason, "ok"))
            check.reason = STR("");
        if (!VEC_PUSH(judge->arena, &judge->verdict.checks, check))
            return;
    }
}

static void quote_body(Judge *judge) {
    Str text = judge->attempt->body;
    Value json;
    Diag unused = {0};
    if (json_parse_text(judge->arena, text, &json, &unused) && value_text(json, "message").len)
        text = value_text(json, "message");
    text = str_trim(text);
    Str excerpt = str_slice(text, 0, utf8_offset(text, EXCERPT_LENGTH));
    if (excerpt.len)
        judge_evidence(judge, "it says: %.*s%s", STR_ARG(excerpt),
                       excerpt.len < text.len ? "..." : "");
}

static bool judge_checks(Judge *judge) {
    size_t failed = 0;
    Str first = STR("");
    for (size_t i = 0; i < judge->verdict.checks.len; i++)
        if (!judge->verdict.checks.items[i].ok && failed++ == 0)
            first = judge->verdict.checks.items[i].name;
    if (failed == 0)
        return false;
    judge_fault(judge, "unhealthy", "%zu of its %zu checks %s", failed, judge->verdict.checks.len,
                failed == 1 ? "fails" : "fail");
    judge_fix(judge,
              "The reasons are in its log, and at %.*s/%.*s for a client that may read that. If "
              "it is still starting, add --wait 60s.",
              STR_ARG(health_target_path(judge->target)), STR_ARG(first));
    return true;
}

static void judge_unauthorized(Judge *judge) {
    if (judge->trust->cert_path.len) {
        judge_fault(judge, "unauthorized", "the server does not accept the certificate %.*s (401)",
                    STR_ARG(judge->trust->cert_path));
        judge_fix(judge, "Use a current one from the CA of its --client-ca-file, or leave --cert "
                         "and --key out: health paths are open to all by default.");
        return;
    }
    judge_fault(judge, "unauthorized", "the server takes no anonymous requests (401)");
    judge_fix(judge, "Give --cert and --key a pair from the CA of its --client-ca-file.");
}

// Offers the component's usual path, if another was asked for.
static bool offer_usual_path(Judge *judge) {
    const Component *component = judge->target->component;
    if (!component || str_is(health_target_path(judge->target), component->path))
        return false;
    try_next(judge, judge->target->url.port, str_from(component->path));
    return true;
}

static void judge_status(Judge *judge) {
    int status = judge->attempt->status;
    Str path = health_target_path(judge->target);
    if (judge_checks(judge) || status / 100 == 2)
        return;
    if (status == 401) {
        judge_unauthorized(judge);
    } else if (status == 403) {
        judge_fault(judge, "forbidden", "this client may not read %.*s (403)", STR_ARG(path));
        judge_fix(judge,
                  "Only /healthz, /livez and /readyz are open to all. For another path, give "
                  "--cert and --key of a user whose ClusterRole has get on the nonResourceURL "
                  "%.*s.",
                  STR_ARG(path));
        offer_usual_path(judge);
    } else if (status == 404) {
        judge_fault(judge, "not-found", "the server has no %.*s (404)", STR_ARG(path));
        if (offer_usual_path(judge))
            judge_fix(judge, "Every release of %s serves %s.", judge->target->component->name,
                      judge->target->component->path);
        else
            judge_fix(judge, "Check the port and the path: /healthz is the one that most serve.");
    } else if (status / 100 == 3) {
        judge_fault(judge, "redirect", "the server redirects to '%.*s' (%d)",
                    STR_ARG(judge->attempt->location), status);
        judge_fix(judge, "Redirects are not followed. If that is the health check, probe it.");
    } else {
        judge_fault(judge, "unhealthy", "the server answers %d %s", status, http_reason(status));
        judge_fix(judge, "Read its log. If it is still starting, add --wait 60s.");
    }
    quote_body(judge);
}

HealthVerdict health_judge(Arena *arena, const HealthTarget *target, const HealthTrust *trust,
                           const HealthAttempt *attempt) {
    Judge judge = {arena, target, trust, attempt, {.next_trust = *trust}};
    if (!attempt) {
        judge_plain_url(&judge);
        return judge.verdict;
    }
    Diag unused = {0};
    if (!cert_inspect(arena, (Pem){STR("the server"), attempt->chain}, &judge.verdict.certs,
                      &unused))
        judge.verdict.certs.len = 0;
    if (attempt->failure) {
        judge_failure(&judge);
        judge_evidence(&judge, "%s", attempt->failure->diag.message);
    } else {
        judge.verdict.verified = true;
        judge.verdict.status = attempt->status;
        read_checks(&judge, attempt->body);
        judge_status(&judge);
    }
    return judge.verdict;
}

// probe/health.h: HTTPS health checks that always verify the server. run.c sends the requests.
// diagnose.c and diagnose_tls.c, which do no I/O, say why a check failed and how to fix it.
//
// A verdict's texts quote the server, so the code that prints them must escape control characters.
#pragma once

#include "net/cert.h"
#include "net/client_dial.h"
#include "probe/target.h"

// The TLS flags of `usher probe`. Each may be empty.
typedef struct {
    Str ca_path, cert_path, key_path, server_name;
} HealthTlsOptions;

// The result of one request.
typedef struct {
    const HttpFailure *failure; // NULL if a complete reply came
    Str chain;                  // the server's certificates as PEM, trusted or not
    Str ca;                     // the trusted roots as PEM; empty for the system's
    int status;
    Str body, location;
    int64_t now; // seconds since 1970
} HealthAttempt;

// One check in a reply to /healthz?verbose.
typedef struct {
    Str name;
    bool ok;
    Str reason;
} HealthCheck;

typedef struct {
    const char *cause; // NULL if the target is healthy; docs/probe.md lists the causes
    Str summary;       // one sentence without a full stop, like each piece of evidence
    StrVec evidence;
    Str fix;
    // The target and flags to probe with once the fix is made. Empty if there is no suggestion.
    Str next_target;
    HealthTlsOptions next_tls_options;

    int status;
    VEC(HealthCheck) checks;
    CertInfoVec certs; // the leaf first
    bool verified;
} HealthVerdict;

// `attempt` is NULL for an http:// target, to which no request is sent. The result lives in
// `arena`.
HealthVerdict health_diagnose(Arena *arena, const HealthTarget *target,
                              const HealthTlsOptions *tls_options, const HealthAttempt *attempt);

typedef struct {
    HealthTarget target;
    HealthVerdict verdict; // of the last attempt
    size_t attempts;
    uint64_t elapsed_ms; // of the last attempt
} HealthProbe;

typedef struct {
    HealthTlsOptions tls_options;
    uint64_t timeout_ms; // for one attempt
    uint64_t wait_ms;    // no attempt starts later than this; 0: one attempt only
    // Called once for each new reason why a target is not healthy yet.
    void (*waiting)(Str subject, Str reason);
} HealthOptions;

// Probes the targets concurrently, and fills in the rest of each HealthProbe from `arena`. An
// unhealthy target is not a failure; this fails if the certificate or key files cannot be used.
MUST_USE bool health_run(Arena *arena, const HealthOptions *options, HealthProbe *probes,
                         size_t count, Diag *diag);

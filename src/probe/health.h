// probe/health.h: HTTPS health checks that always verify the server. run.c makes them, and
// judge.c and judge_tls.c, which do no I/O, say why one failed and how to mend it.
//
// The texts of a verdict quote the server, so whoever prints them makes them printable.
#pragma once

#include "net/cert.h"
#include "net/client_dial.h"
#include "probe/target.h"

// What the user said about TLS. Each may be empty.
typedef struct {
    Str ca_path, cert_path, key_path, server_name;
} HealthTlsOptions;

// What came of one attempt.
typedef struct {
    const HttpFailure *failure; // NULL if a whole reply came
    Str chain;                  // the PEM that the server showed, trusted or not
    Str ca;                     // the PEM that was trusted; empty for the system's roots
    int status;
    Str body, location;
    int64_t now; // seconds since 1970
} HealthAttempt;

// A line of a verbose reply.
typedef struct {
    Str name;
    bool ok;
    Str reason;
} HealthCheck;

typedef struct {
    const char *cause; // NULL if it is healthy; docs/probe.md lists them
    Str summary;       // one sentence with no full stop, as is each piece of evidence
    StrVec evidence;
    Str fix;
    // The probe to try once the fix is made. There is none if the target is empty.
    Str next_target;
    HealthTlsOptions next_tls_options;

    int status;
    VEC(HealthCheck) checks;
    CertInfoVec certs; // the leaf first
    bool verified;
} HealthVerdict;

// `attempt` is NULL for a plain-HTTP target, which is never dialled. The result lives in `arena`.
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
    uint64_t wait_ms;    // no attempt starts later than this; 0 allows one
    // Told once of each new reason to go on waiting.
    void (*waiting)(Str subject, Str reason);
} HealthOptions;

// Tries the targets side by side, and fills in the rest of each probe, which lives in `arena`. An
// unhealthy target is a success; this fails if the files of `trust` cannot be used.
MUST_USE bool health_run(Arena *arena, const HealthOptions *options, HealthProbe *probes,
                         size_t count, Diag *diag);

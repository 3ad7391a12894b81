// probe/diagnose.h: what diagnose.c and diagnose_tls.c share while they build a HealthVerdict.
#pragma once

#include "probe/health.h"

typedef struct {
    Arena *arena;
    const HealthTarget *target;
    const HealthTlsOptions *tls_options;
    const HealthAttempt *attempt;
    HealthVerdict verdict;
} HealthDiagnosis;

// The first cause that is added becomes the verdict's. Later causes are added to the evidence.
void diagnosis_add_cause(HealthDiagnosis *diagnosis, const char *cause, const char *format, ...)
    PRINTF_LIKE(3, 4);
void diagnosis_add_evidence(HealthDiagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2, 3);

// Adds sentences to the fix.
void diagnosis_add_fix(HealthDiagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2, 3);

// Adds every fault of a server certificate that was rejected, not only the first that OpenSSL
// found. Returns false if the handshake failed for another reason.
bool diagnose_certificate(HealthDiagnosis *diagnosis);

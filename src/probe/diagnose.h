// probe/diagnose.h: what judge.c and judge_tls.c share.
#pragma once

#include "probe/health.h"

typedef struct {
    Arena *arena;
    const HealthTarget *target;
    const HealthTlsOptions *tls_options;
    const HealthAttempt *attempt;
    HealthVerdict verdict;
} HealthDiagnosis;

// The first cause is the verdict's. A later one is added to the evidence.
void diagnosis_add_cause(HealthDiagnosis *diagnosis, const char *cause, const char *format, ...)
    PRINTF_LIKE(3, 4);
void diagnosis_add_evidence(HealthDiagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2, 3);

// Adds sentences to the fix.
void diagnosis_add_fix(HealthDiagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2, 3);

// Names every fault of a certificate that was refused, and not just the one that OpenSSL met first.
// False if the handshake failed for another reason.
bool diagnose_certificate(HealthDiagnosis *diagnosis);

// probe/judge.h: what judge.c and judge_tls.c share.
#pragma once

#include "probe/health.h"

typedef struct {
    Arena *arena;
    const HealthTarget *target;
    const HealthTrust *trust;
    const HealthAttempt *attempt;
    HealthVerdict verdict;
} Judge;

// The first cause is the verdict's. A later one is added to the evidence.
void judge_fault(Judge *judge, const char *cause, const char *format, ...) PRINTF_LIKE(3, 4);
void judge_evidence(Judge *judge, const char *format, ...) PRINTF_LIKE(2, 3);

// Adds sentences to the fix.
void judge_fix(Judge *judge, const char *format, ...) PRINTF_LIKE(2, 3);

// Names every fault of a certificate that was refused, and not just the one that OpenSSL met first.
// False if the handshake failed for another reason.
bool judge_certificate(Judge *judge);

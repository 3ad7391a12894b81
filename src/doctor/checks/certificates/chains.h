// doctor/checks/certificates/chains.h: collects the certificate chains that are known for a
// webhook, for the certificate checks.
#pragma once

#include "doctor/checks/network/observation.h"

typedef struct {
    const DoctorChain *chain;
    const DoctorEndpoint *endpoint; // the endpoint that served the chain, or NULL
} DoctorServedChain;

typedef struct {
    DoctorChain bundle; // the caBundle; its `fetch` is FAILED if it holds no certificate
    // The chain from a mounted Secret: the newest that covers the webhook's host, or else the only
    // chain, or else NULL.
    const DoctorChain *stored;
    // The chains to check: the served chains or, if there are none, the stored chain if it covers
    // the host.
    VEC(DoctorServedChain) to_check;
    bool were_served; // `to_check` holds chains that were seen with --dial
} DoctorChains;

DoctorChains chains_of(Arena *arena, const DoctorWebhook *webhook);

// Records the running check as not made, unless every replica's chain is known, or a call to the
// only replica got past certificate verification. With several replicas, a recent Event with one of
// `symptoms` becomes a warning.
void chains_require(DoctorReport *report, const DoctorWebhook *webhook, const DoctorChains *chains,
                    uint32_t symptoms);

// Adds the command that restarts the pods so that they load the stored chain. It is withheld unless
// that chain is known, and the API server would trust it.
void chains_fix_by_restart(DoctorFinding *finding, const DoctorChains *chains,
                           const DoctorEndpoint *endpoint);

// Explains why no chain is known.
Str chains_why_unknown(const DoctorEvidence *evidence, const DoctorWebhook *webhook);

// Whether the Secret holds a different and later certificate than the one that was served.
bool chains_secret_is_newer(const DoctorChains *chains, const DoctorChain *served);

Str chains_format_date(Arena *arena, int64_t seconds);

// doctor/checks/certificates/chains.h: what the checks of certificates share: which chains are
// known for a hook.
#pragma once

#include "doctor/checks/network/observation.h"

typedef struct {
    const DoctorChain *chain;
    const DoctorEndpoint *endpoint; // that served it, or NULL
} DoctorServedChain;

typedef struct {
    DoctorChain bundle;            // not had if it holds no certificate
    VEC(DoctorServedChain) served; // seen with --dial
    // From a mounted Secret: the newest that covers the hook's host, else the only one, else NULL.
    const DoctorChain *stored;
    // Those to judge: the served ones, or failing those the stored one if it covers the host.
    VEC(DoctorServedChain) judged;
} DoctorChains;

DoctorChains chains_of(Arena *arena, const DoctorWebhook *hook);

// Lists the running check as not made, unless a call or a chain has settled it.
void chains_require(DoctorReport *report, const DoctorWebhook *hook, const DoctorChains *trust);

// Why no chain was seen.
Str chains_why_unknown(const DoctorEvidence *evidence, const DoctorWebhook *hook);

// Whether the Secret holds a different and later certificate than the one that was served.
bool chains_secret_is_newer(const DoctorChains *trust, const DoctorChain *served);

Str chains_format_date(Arena *arena, int64_t seconds);

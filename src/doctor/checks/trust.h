// doctor/checks/trust.h: what the checks of certificates share: which chains are known for a hook.
#pragma once

#include "doctor/checks/sighting.h"

typedef struct {
    const Chain *chain;
    const Endpoint *endpoint; // that served it, or NULL
} Shown;

typedef struct {
    Chain bundle;      // not had if it holds no certificate
    VEC(Shown) served; // seen with --dial
    // From a mounted Secret: the newest that covers the hook's host, else the only one, else NULL.
    const Chain *stored;
    // Those to judge: the served ones, or failing those the stored one if it covers the host.
    VEC(Shown) judged;
} Trust;

Trust trust_of(Arena *arena, const Hook *hook);

// Lists the running check as not made, unless a call or a chain has settled it.
void trust_note_if_unknown(Report *report, const Hook *hook, const Trust *trust);

// Why no chain was seen.
Str trust_why_unseen(const Evidence *evidence, const Hook *hook);

// Whether the Secret holds a different and later certificate than the one that was served.
bool trust_secret_is_newer(const Trust *trust, const Chain *served);

Str trust_date(Arena *arena, int64_t seconds);

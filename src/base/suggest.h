// base/suggest.h: "did you mean" suggestions: finds the known name that is closest to a misspelt
// one.
//
//     Suggestion nearest = {.wrong = name};
//     for (...)
//         suggest_offer(&nearest, known[i]);
//     suggest_as_fix(&nearest, diag);
#pragma once

#include "base/diag.h"

typedef struct {
    Str wrong;
    Str best; // the closest candidate so far; empty while none is close enough
    size_t distance;
} Suggestion;

void suggest_offer(Suggestion *suggestion, Str candidate);

// If a candidate was close enough, sets the fix to "did you mean 'X'?" and returns true.
bool suggest_as_fix(const Suggestion *suggestion, Diag *diag);

// Sets the fix to the nearest of the `known` names. If none is close enough, the fix is `lead`
// followed by all of them.
void suggest_or_list(Str wrong, const StrVec *known, const char *lead, Diag *diag);

// base/suggest.h: finds the known name that a misspelt one probably meant.
//
//     Suggestion nearest = {.wrong = name};
//     for (...)
//         suggest_offer(&nearest, known[i]);
//     suggest_as_fix(&nearest, diag);
#pragma once

#include "base/diag.h"

typedef struct {
    Str wrong;
    Str best; // empty while nothing is near enough
    size_t distance;
} Suggestion;

void suggest_offer(Suggestion *suggestion, Str candidate);

// Sets the fix to "did you mean 'X'?" if there is a best candidate, and says whether there was.
bool suggest_as_fix(const Suggestion *suggestion, Diag *diag);

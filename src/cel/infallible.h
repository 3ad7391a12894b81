// cel/infallible.h: decides whether a condition always evaluates to true or false, and never to an
// error, whatever its inputs are.
//
// The analysis is conservative: it accepts only string comparisons joined by logical operators. The
// condition must be one that compiles.
#pragma once

#include "base/arena.h"
#include "base/str.h"

// The fields that are always present, as paths such as "request.operation". Each list ends in NULL.
typedef struct {
    const char *const *strings, *const *string_lists;
} CelRequiredFields;

bool cel_is_infallible(Arena *scratch, Str condition, const CelRequiredFields *fields);

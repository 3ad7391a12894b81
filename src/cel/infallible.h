// cel/infallible.h: tells whether a condition gives true or false whatever its inputs hold. Pure.
//
// It knows only comparisons of strings, joined by logic, and says no to all else. The condition
// must be one that compiles.
#pragma once

#include "base/arena.h"
#include "base/str.h"

// Fields that are always present, by their paths such as "request.operation". Each ends in NULL.
typedef struct {
    const char *const *strings, *const *string_lists;
} CelRequiredFields;

bool cel_is_infallible(Arena *scratch, Str condition, const CelRequiredFields *fields);

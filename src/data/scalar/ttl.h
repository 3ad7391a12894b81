// data/scalar/ttl.h: a time to live, as the value of a label can hold it.
#pragma once

#include "base/str.h"

typedef struct {
    int64_t seconds; // the length of a duration, or else since 1970
    bool is_duration;
} Ttl;

// Takes a duration such as "90s" or "1w2d3h", a time such as "2026-03-01T153000Z", or a date, which
// stands for its start in UTC. A part of a second rounds up.
MUST_USE bool ttl_parse(Str text, Ttl *out);

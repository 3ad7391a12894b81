// data/scalar/iso_duration.h: ISO 8601 durations, such as P30D and PT1.5H. Nothing here allocates.
#pragma once

#include "base/str.h"

// Accepts [-]P[nY][nM][nW][nD][T[nH][nM][nS]], where any number may have a fraction after '.' or
// ','. A month is 730.4841667 hours and a year 8765.81. A duration that overflows is clamped to the
// longest duration.
MUST_USE bool iso_duration_parse(Str text, int64_t *nanoseconds);

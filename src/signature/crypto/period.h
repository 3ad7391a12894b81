// signature/crypto/period.h: the times at which things were signed, and the periods in which keys
// and certificates are valid.
#pragma once

#include "base/diag.h"
#include "signature/crypto/bytes.h"

// Microseconds since 1970, the finest unit of an RFC 3161 timestamp's accuracy.
typedef int64_t Micros;
typedef VEC(Micros) MicrosVec;

#define MICROS_PER_MILLI INT64_C(1000)
#define MICROS_PER_SECOND INT64_C(1000000)

// The last second of the year 9999. No later time can be written in a certificate.
#define MAX_UNIX_SECONDS INT64_C(253402300799)

// Both ends are inclusive.
typedef struct {
    Micros start, end;
} Period;

#define ANY_TIME ((Period){INT64_MIN, INT64_MAX})

static inline bool period_contains(Period period, Micros time) {
    return period.start <= time && time <= period.end;
}

MUST_USE bool micros_from_asn1(const ASN1_TIME *time, Micros *out);
MUST_USE bool micros_from_rfc3339(Str text, Micros *out);

// RFC 3339, in UTC.
Str micros_text(Arena *arena, Micros time);

// Fails unless the period contains every time: "WHAT is valid from A to B, not at C".
MUST_USE bool period_require(Arena *arena, Period period, const MicrosVec *times, Str what,
                             Diag *diag);

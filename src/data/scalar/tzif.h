// data/scalar/tzif.h: reads the offset from UTC out of a time zone file (RFC 8536), in place.
#pragma once

#include "base/str.h"

// The seconds to add to UTC at the given moment. After the file's last transition, the POSIX rule
// at its end applies. False if the file is malformed.
MUST_USE bool tzif_offset(Str file, int64_t unix_seconds, int32_t *offset);

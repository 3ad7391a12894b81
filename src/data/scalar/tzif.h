// data/scalar/tzif.h: reads the offset from UTC out of a time zone file (RFC 8536), in place.
#pragma once

#include "base/str.h"

// Sets *offset to the seconds to add to UTC at the given time. After the file's last transition,
// the POSIX TZ rule at the end of the file applies. Returns false if the file is malformed.
MUST_USE bool tzif_offset(Str file, int64_t unix_seconds, int32_t *offset);

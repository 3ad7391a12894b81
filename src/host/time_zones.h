// host/time_zones.h: the system's time zone database, for ClusterView's `time_zone`.
#pragma once

#include "base/str.h"

// The TZif file of an IANA zone, or empty. Safe on any thread; kept for the life of the process.
Str time_zones_find(Str name);

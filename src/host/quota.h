// host/cpus.h: how many CPUs this process may keep busy.
#pragma once

#include "base/util.h"

// The lesser of the CPUs that it may run on and its cgroup's quota. At least 1.
size_t cpus_available(void);

// The tightest quota of this process's cgroup (v1 or v2) and those above it, rounded up to whole
// CPUs; SIZE_MAX if there is none. `root` is the folder that holds proc/ and sys/, normally "".
size_t cpus_quota(const char *root);

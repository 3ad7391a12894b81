// host/quota.h: how many CPUs this process may keep busy, and how much memory it may have.
//
// Of its cgroup (v1 or v2) and those above it, the tightest counts. `root` is the folder that holds
// proc/ and sys/, normally "".
#pragma once

#include "base/util.h"

// Rounded up to whole CPUs; SIZE_MAX if there is no quota.
size_t quota_cpus(const char *root);

// The bytes beyond which the process is killed; SIZE_MAX if there is no limit.
size_t quota_memory(const char *root);

// The lesser of the CPUs that it may run on and its quota. At least 1.
size_t quota_available_cpus(void);

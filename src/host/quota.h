// host/quota.h: the CPU and memory limits of this process's cgroup.
//
// Both cgroup v1 and v2 are read. The result is the lowest limit of the process's cgroup and its
// ancestors. `root` is the folder that holds proc/ and sys/, normally "".
#pragma once

#include "base/util.h"

// Rounded up to whole CPUs; SIZE_MAX if there is no quota.
size_t quota_cpus(const char *root);

// The memory limit in bytes, beyond which the process is killed; SIZE_MAX if there is no limit.
size_t quota_memory(const char *root);

// The number of CPUs in the process's affinity mask, or its CPU quota if that is lower. At least 1.
size_t quota_available_cpus(void);

// host/environment.h: the process's environment. usher never changes it, so any thread may read it.
#pragma once

#include "base/str.h"

#include <stdlib.h>

// Empty if the variable is not set.
static inline Str environment_get(const char *name) {
    return str_from(getenv(name)); // NOLINT(concurrency-mt-unsafe): nothing calls setenv
}

// cli/flags/adoption.h: the flags that take policies from other engines' objects in a cluster.
#pragma once

#include "cli/command.h"
#include "policy/adoption.h"

// --adopt and --exception-namespace.
extern const Flag adoption_flags[];

MUST_USE bool adoption_flags_read(const Args *args, Adoption *out, Diag *diag);

// cli/flags/policy.h: the flags that choose policies, which several commands share.
#pragma once

#include "cli/command.h"
#include "source/files.h"

// --policy, --skip-unsupported, --pack, --set, the selectors, --exclude-namespace and
// --kubernetes-version.
extern const Flag policy_flags[];

// Tails of that table: from --set on, from the selectors on, and --kubernetes-version alone.
#define PACK_OPTION_FLAGS (policy_flags + 3)
#define SELECTOR_FLAGS (policy_flags + 4)
#define RELEASE_FLAGS (policy_flags + 7)

// --with, for the commands that can take files for a cluster.
extern const Flag with_flags[];

MUST_USE bool policy_flags_read(const Args *args, PolicyFiles *out, Diag *diag);

// Reads --mode, which each command describes in its own table. Without it, *warn_only is false.
MUST_USE bool mode_flag_read(const Args *args, bool *warn_only, Diag *diag);

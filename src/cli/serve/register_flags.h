// cli/serve/register_flags.h: the flags that make `usher serve` one replica of an installation.
#pragma once

#include "cli/command.h"
#include "controller/manager.h"

extern const Flag register_flags[];

// `cluster` may be NULL. *out lives in the command's arena, and has no name without --register.
// This also reads the flags that are laid over the config, such as --adopt.
MUST_USE bool register_flags_read(const Args *args, const KubeConfig *cluster,
                                  ManagerOptions *options, Diag *diag);

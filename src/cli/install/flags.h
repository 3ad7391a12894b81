// cli/install/flags.h: the flags of `usher install`, and those it shares with `usher uninstall`.
#pragma once

#include "cli/command.h"
#include "install/target.h"

// Which installation: --namespace (or --usher-namespace) and --name.
extern const Flag install_id_flags[];

extern const Flag install_policy_flags[];
extern const Flag install_pod_flags[];
extern const Flag install_controller_flags[];
extern const Flag install_certificate_flags[];

MUST_USE bool install_flags_read_id(const Args *args, InstallId *out, Diag *diag);

// Reads all of the above, and the flags that choose policies.
MUST_USE bool install_flags_read(const Args *args, Installation *out, Diag *diag);

// Connects to the cluster of cli/flags/cluster.h. Progress goes to standard error.
MUST_USE bool install_flags_open_target(const Args *args, InstallId id, InstallTarget *out,
                                        Diag *diag);

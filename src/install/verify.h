// install/verify.h: waits until an installation works, or finds out why it does not.
//
// It works once its pods are rolled out, the server has registered the ConfigMaps that are there
// now, and a dry run comes back with a warning that only usher can have put on it.
#pragma once

#include "doctor/findings.h"
#include "install/target.h"

// A lasting trouble ends the wait after this long, whatever time is left. It is longer than the
// first pauses of a kubelet that tries a pull or a start again.
#define INSTALL_STALL_TIMEOUT_MS 45000

// *failure is NULL if it works, and else lives in `scratch`, which this resets as it goes. Fails
// only if the cluster cannot be asked. `deadline` is of clock_monotonic_millis; finding the cause
// may take some seconds more.
MUST_USE bool install_verify(const InstallTarget *site, Arena *scratch,
                             const Installation *installation, uint64_t deadline,
                             const DoctorReport **failure, Diag *diag);

// Appends the lines of install/covered_namespaces.h.
MUST_USE bool install_write_covered_namespaces(const InstallTarget *site, Buf *out, Diag *diag);

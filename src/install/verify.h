// install/verify.h: waits until an installation works, or finds out why it does not.
//
// An installation works once its pods are rolled out, the server has registered the current policy
// ConfigMaps, a dry run comes back with a warning that only usher can have added, and the
// controller, if there is one, is rolled out too.
#pragma once

#include "doctor/findings.h"
#include "install/prepare.h"

// After this long with no progress, a problem that waiting will not solve ends the wait, even if
// the deadline is far off. This is longer than the kubelet's first back-offs for a pull or a start.
#define INSTALL_STALL_TIMEOUT_MS 45000

// Sets *failure to NULL if the installation works, and otherwise to a report in `scratch`, which is
// reset before each poll. Fails only if a request to the cluster fails. `deadline` is a time of
// clock_monotonic_millis; the diagnosis may take some seconds more.
MUST_USE bool install_verify(const InstallTarget *target, Arena *scratch,
                             const Installation *installation, const InstallPrepared *prepared,
                             uint64_t deadline, const DoctorReport **failure, Diag *diag);

// Reads the webhooks and the namespaces from the cluster, and calls covered_namespaces_write.
MUST_USE bool install_write_covered_namespaces(const InstallTarget *target, Buf *out, Diag *diag);

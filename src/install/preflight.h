// install/preflight.h: what the server will make of the policy ConfigMaps, worked out with its own
// code before any is written. It does no I/O.
#pragma once

#include "install/installation.h"

// `manifests` and `present`, the ConfigMaps that the namespace has, are lists.
//
// Fails if the server would refuse one of the manifests, as for a name that a ConfigMap of the
// user's has taken, or if another installation is there. Appends the server's other remarks to
// *warnings, unless they are there already.
MUST_USE bool preflight_check(Arena *arena, InstallId id, Value manifests, Value present,
                              DiagVec *warnings, Diag *diag);

// The manifests, with each ConfigMap that takes over a policy or a binding from another moved
// before the other policies, so that what moves is never in neither.
MUST_USE bool preflight_order(Arena *arena, InstallId id, Value manifests, Value present,
                              Value *out, Diag *diag);

// install/preflight.h: loads the policy ConfigMaps with the server's own code before any of them is
// written, to find out what the server would do with them. It does no I/O.
//
// `manifests` is the list to be applied, and `present` lists the ConfigMaps that the namespace has.
#pragma once

#include "install/target.h"

// Fails if the namespace holds another installation, or if the server would refuse one of the
// manifests, for example because a user's own ConfigMap defines a policy of the same name. Appends
// every other problem that the server would report to *warnings, unless it is there already, and
// likewise the warnings of install/exposure.h for all the policies that it would load.
MUST_USE bool preflight_check(Arena *arena, const Installation *installation, Value manifests,
                              Value present, DiagVec *warnings, Diag *diag);

// Reorders the manifests. When a policy or a binding moves from one ConfigMap to another, the
// destination is written before the other policy ConfigMaps, so the policy stays enforced. So is a
// ConfigMap that gains an exception.
MUST_USE bool preflight_order(Arena *arena, InstallId id, Value manifests, Value present,
                              Value *out, Diag *diag);

// Warns of each Namespace that another engine would leave out for a label which usher ignores.
MUST_USE bool preflight_warn_of_labels(const InstallTarget *target,
                                       const Installation *installation, const PolicySet *set,
                                       DiagVec *warnings, Diag *diag);

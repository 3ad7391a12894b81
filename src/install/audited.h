// install/audited.h: the resources that the reports list and watch for one policy. scan/plan.h
// decides that for a cluster as it is. This decides it from the policy's text, so that the result
// needs no cluster, and also covers the kinds that a cluster gains later. Pure.
#pragma once

#include "policy/background.h"

// Appends nothing if no audit runs the policy. `known` is the cluster's kinds, or NULL. The caller
// checks the arena.
void audited_add_accesses(Arena *arena, const Policy *policy, const KindInfoVec *known,
                          PolicyAccessVec *out);

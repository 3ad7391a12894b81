// cli/serve/standalone.h: checks the policies of a server that has no cluster to ask.
#pragma once

#include "source/files.h"

// Fails if a policy needs to know something about a cluster, and neither --with nor the objects
// beside the policies stand in for it.
MUST_USE bool standalone_check_needs(const LoadedPolicies *policies, const PolicyFiles *files,
                                     Diag *diag);

// Logs a warning for each policy that has work for `usher controller`, which no server does.
void standalone_warn_of_background_work(const PolicySet *set);

// Logs a warning for each custom resource that a policy changes with an ApplyConfiguration, if no
// CRD was given for that resource.
void standalone_warn_of_missing_schemas(Arena *arena, const LoadedPolicies *policies);

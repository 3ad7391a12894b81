// cli/check/manifest_lint.h: faults in a manifest that kubectl would stop at, before any policy saw
// it. Without these a misspelt kind would pass as an object that no policy matches.
#pragma once

#include "data/node.h"
#include "report/result.h"

typedef enum {
    SLIP_NONE,
    SLIP_LIKELY, // a cluster may take it, or the policies may still have something to say
    SLIP_CERTAIN,
} Slip;

// Of a kind that Kubernetes does not have, in a group that is its own.
Slip slip_in_kind(Arena *arena, Node manifest, Diag *diag);

// Of an object that has no name even after mutation, or a name or namespace that cannot be.
Slip slip_in_name(Node manifest, const Result *result, Diag *diag);

// Whether a document is the settings of some tool, such as a Kustomization, which have a kind too.
bool slip_is_tool_file(Node document, Diag *diag);

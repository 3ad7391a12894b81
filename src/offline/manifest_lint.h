// offline/manifest_lint.h: faults in a manifest that kubectl would stop at, before any policy saw
// it. Without these a misspelt kind would pass as an object that no policy matches.
#pragma once

#include "data/node.h"
#include "report/result.h"

typedef enum {
    MANIFEST_LINT_NONE,
    MANIFEST_LINT_WARNING, // a cluster may take it, or the policies may still have something to say
    MANIFEST_LINT_ERROR,
} ManifestLintSeverity;

// Of a kind that Kubernetes does not have, in a group that is its own.
ManifestLintSeverity manifest_lint_kind(Arena *arena, Node manifest, Diag *diag);

// Of an object that has no name even after mutation, or a name or namespace that cannot be.
ManifestLintSeverity manifest_lint_name(Node manifest, const PreviewResult *result, Diag *diag);

// Whether a document is the settings of some tool, such as a Kustomization, which have a kind too.
bool manifest_is_tool_config(Node document, Diag *diag);

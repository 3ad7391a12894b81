// offline/manifest_lint.h: finds the faults in a manifest that would stop kubectl before any policy
// saw the object. Without this, a misspelt kind would pass as an object that no policy matches.
// Each function describes what it finds in *diag.
#pragma once

#include "offline/preview.h"

typedef enum {
    MANIFEST_LINT_NONE,
    MANIFEST_LINT_WARNING, // some cluster may accept the object, so the policies should still run
    MANIFEST_LINT_ERROR,
} ManifestLintSeverity;

// Finds a kind that does not exist, in an API group that cannot belong to a custom resource.
ManifestLintSeverity manifest_lint_kind(Arena *arena, Node manifest, Diag *diag);

// Finds an invalid name or namespace, and an object that has no name even after mutation.
ManifestLintSeverity manifest_lint_name(Node manifest, const PreviewResult *result, Diag *diag);

// Whether a document that has a kind is really a tool's configuration, such as a Kustomization.
bool manifest_is_tool_config(Node document, Diag *diag);

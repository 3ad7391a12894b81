// source/preview.h: hands policies that were loaded from files to the offline layer.
#pragma once

#include "offline/preview.h"
#include "source/files.h"

// The policies and the objects of `policies`, with the system's time zones.
PreviewSetup policy_files_preview_setup(const LoadedPolicies *policies);

// Adds to policies->warnings each field and resource that the user's policies name and that does
// not exist. The kinds and schemas come from `view`, or from the loaded files if `view` is NULL.
MUST_USE bool policy_files_lint(Arena *arena, LoadedPolicies *policies, const ClusterView *view,
                                Diag *diag);

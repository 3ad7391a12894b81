// offline/check.h: all that `usher check` does with one document: it lints a manifest, pairs it
// with its old object, previews it and its pod template, and lists what had to be assumed.
#pragma once

#include "offline/old_objects.h"
#include "offline/preview.h"

typedef struct {
    PreviewSetup setup;
    DryRunOptions options;
    OldObjects old_objects;
    bool skips_templates;
    // Whether the user chose these parts of `options`. A default counts as an assumption.
    bool has_operation, has_namespace;
    bool assumes_user; // no user was named, and the verdict of some policy depends on the user
} ManifestChecker;

// The caller sets out->file and out->line. Fails if the document gets no verdict. In either case
// it appends to *warnings the faults that do not stop a verdict. Both live in `arena`.
MUST_USE bool manifest_check(ManifestChecker *checker, Arena *arena, Node document,
                             PreviewResult *out, DiagVec *warnings, Diag *diag);

// base/embedded.h: files of the project that the build puts into the binary: each pack's
// policy.yaml, every *.table under src/, and the shells' completion scripts.
#pragma once

#include "base/str.h"

typedef struct {
    const char *path; // from the project's root, such as "packs/argo-ttl/policy.yaml"
    Str text;
} EmbeddedFile;

// Sorted by path, and ended by a NULL path.
extern const EmbeddedFile embedded_files[];

// Empty if there is no such file.
Str embedded_text(Str path);

// base/embedded.h: the project files that the build embeds in the binary: each pack's policy.yaml,
// every *.table under src/, the shell completion scripts, and the HTML report's style and script.
#pragma once

#include "base/str.h"

typedef struct {
    const char *path; // from the project's root, such as "packs/argo-ttl/policy.yaml"
    Str text;
} EmbeddedFile;

// Sorted by path, and terminated by an entry whose path is NULL.
extern const EmbeddedFile embedded_files[];

// The contents of an embedded file, or the empty string if there is no such file.
Str embedded_text(Str path);

// k8s/release.h: a release of Kubernetes, as a user names it.
#pragma once

#include "base/diag.h"

// The release that the built-in tables of kinds, schemas and defaults were made from.
#define KINDS_MINOR_RELEASE 34
#define KINDS_RELEASE "1.34"

// Gives the minor number. Takes what `kubectl version` prints, too: "v1.34.3-gke.100".
// A failure's message reads on from the name of the setting: "must be ...".
MUST_USE bool release_parse(Str text, int *out, Diag *diag);

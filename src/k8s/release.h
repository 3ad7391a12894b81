// k8s/release.h: parses the version of a Kubernetes release.
#pragma once

#include "base/diag.h"

// The release that the built-in tables of kinds, schemas and defaults were made from.
#define KINDS_MINOR_RELEASE 34
#define KINDS_RELEASE "1.34"

// Gives the minor number of "1.34", or of what `kubectl version` prints, such as "v1.34.3-gke.100".
// A failure's message is meant to follow the name of the setting: "must be ...".
MUST_USE bool release_parse(Str text, int *out, Diag *diag);

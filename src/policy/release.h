// policy/release.h: a release of Kubernetes, as a user names it.
#pragma once

#include "base/diag.h"

// Gives the minor number. Takes what `kubectl version` prints, too: "v1.34.3-gke.100".
// A failure's message reads on from the name of the setting: "must be ...".
MUST_USE bool release_parse(Str text, int *out, Diag *diag);

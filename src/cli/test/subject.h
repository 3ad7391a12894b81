// cli/test/subject.h: which policies a suite tests, and with what settings.
#pragma once

#include "cli/test/suite.h"
#include "source/files.h"

// Fills in the paths and the packs of *out: those that the suite names, or else the files beside it
// that hold a policy, a binding, a param of theirs or a CRD. The other files there are likely the
// objects of tests, which must not turn up in the cluster that the tests look into.
MUST_USE bool subject_choose(Arena *arena, const Suite *suite, PolicyChoice *out, Diag *diag);

// The settings of a test over those of the suite, as PACK.KEY=VALUE.
MUST_USE bool subject_settings(Arena *arena, const Suite *suite, Node test,
                               const PolicyChoice *choice, StrVec *out, Diag *diag);

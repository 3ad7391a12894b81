// policy_test/policies.h: which policies a suite tests, and with what settings.
#pragma once

#include "policy_test/suite.h"
#include "source/files.h"

// Fills in the paths and the packs of *out: those that the suite names, or else the files beside it
// that hold a policy, a binding, a param of theirs or a CRD. The other files there are likely the
// objects of tests, which must not turn up in the cluster that the tests look into.
MUST_USE bool test_policies_choose(Arena *arena, const TestSuite *suite, PolicyFiles *out,
                                   Diag *diag);

// The settings of a test over those of the suite, as PACK.KEY=VALUE.
MUST_USE bool test_policies_settings(Arena *arena, const TestSuite *suite, Node test,
                                     const PolicyFiles *choice, StrVec *out, Diag *diag);

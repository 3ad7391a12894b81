// policy_test/policies.h: which policies a suite tests, and with what settings.
#pragma once

#include "policy_test/suite.h"
#include "source/files.h"

// Fills in the paths and packs of *out with those that the suite names. If it names none, this
// takes the files beside it that hold a policy, a binding, a param or a CRD. The other files there
// are likely test objects, which must not become part of the cluster that the policies see.
MUST_USE bool test_policies_choose(Arena *arena, const TestSuite *suite, PolicyFiles *out,
                                   Diag *diag);

// Gives the suite's settings, overridden by those of the test, as PACK.KEY=VALUE.
MUST_USE bool test_policies_settings(Arena *arena, const TestSuite *suite, Node test,
                                     const PolicyFiles *choice, StrVec *out, Diag *diag);

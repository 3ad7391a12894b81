// source/intact.h: whether a catalog has a policy as its author last wrote it, with all its
// exceptions. Admission goes on with a last good version, and without an exception that does not
// load. A deletion cannot be undone, so it must wait instead. Pure.
#pragma once

#include "source/catalog.h"

// `catalog` was loaded from sources equal to those of `input`, and `policy` is in its set. Fails,
// saying what is missing, unless the policy is intact.
MUST_USE bool intact_check(Arena *arena, const CatalogInput *input, const Catalog *catalog,
                           const Policy *policy, Diag *diag);

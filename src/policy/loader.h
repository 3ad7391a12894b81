// policy/loader.h: has each document read by its dialect, and then joins the results: bindings to
// their policies, and exceptions to the bindings that they name.
#pragma once

#include "policy/dialect/dialect.h"

// Afterwards the reader's policies are in the order of a set. The documents that the reader's
// options allow to be left out are appended to *skipped.
MUST_USE bool policy_load_documents(PolicyReader *reader, const NodeVec *documents,
                                    SkippedPolicyVec *skipped);

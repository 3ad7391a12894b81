// policy/exception_refs.h: gives each binding the exceptions that name it or its policy.
//
// A reference is a kind and a `metadata.name`, both compared exactly, so it works in every dialect.
#pragma once

#include "policy/dialect/dialect.h"

// The reader's policies must have their bindings. Warns of each reference that excuses nothing.
// `documents` are all that were given to the reader, including those that it skipped.
MUST_USE bool exception_refs_resolve(PolicyReader *reader, const NodeVec *documents);

// k8s/schema/merge/type_check.h: the checks that the API server makes before it merges a patch.
#pragma once

#include "k8s/schema/type.h"

// In the server's order: the patch fits the schema, it names nothing atomic, and the object fits.
// After that, every item of a set or a keyed list in either has an identity of its own.
MUST_USE bool type_check_for_merge(Arena *arena, const Schema *schema, Value object, Value patch,
                                   Diag *diag);

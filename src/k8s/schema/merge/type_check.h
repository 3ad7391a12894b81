// k8s/schema/merge/type_check.h: the checks that the API server makes before it merges a patch.
#pragma once

#include "k8s/schema/type.h"

// Checks, in the API server's order, that the patch fits the schema, that it names nothing atomic,
// and that the object fits the schema. On success, the items of each set or keyed list in the patch
// and the object have distinct keys, unless `flags`, which are SchemaMergeFlags, allow otherwise.
MUST_USE bool type_check_for_merge(Arena *arena, const Schema *schema, Value object, Value patch,
                                   unsigned flags, Diag *diag);

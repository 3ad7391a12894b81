// policy/dialect/mutation.h: the steps of applying a mutation that all dialects share. They make
// the patched object, and leave it to the dialect to decode that and to put it in the target.
#pragma once

#include "policy/dialect/dialect.h"

// In the API server every cause but POLICY_ERROR_PATCH also ends the mutating phase.
void mutation_fail(PolicyMutationTarget *target, PolicyErrorCause cause, Str error);

// *out is the embedded schema if the view has none, and NULL if there is no embedded one either.
Fact mutation_find_schema(const PolicyMutationTarget *target, const Schema **out);

// Applies the result of patch_operations to the target's object, and sets its `patched`. False if
// the mutation has failed, or if a `test` operation did not hold, which is no failure.
MUST_USE bool mutation_patch(PolicyMutationTarget *target, Value operations);

// Merges the result of patch_configuration into the target's object, and sets its `patched`. Gives
// the schema, or NULL if the mutation has failed. `flags` are SchemaMergeFlags.
const Schema *mutation_merge(PolicyMutationTarget *target, Value patch, unsigned flags);

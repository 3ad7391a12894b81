// cel/lib/kyverno/resource.h: what the files of the `resource.` functions share.
#pragma once

#include "cel/lib/lookups.h"

// Reads an argument that says what a call asks for. It must be a string literal, or a variable of
// the policy that is one. Anything else fails with DIAG_UNSUPPORTED.
MUST_USE bool cel_resource_read_constant(const CelExpr *call, size_t place, const char *noun,
                                         Str *out, Diag *diag);

// The `check`, `cost` and `run` of resource.Post. The last is for a namespaced policy.
MUST_USE bool cel_resource_check_post(Arena *arena, const CelExpr *call, Diag *diag);
uint64_t cel_resource_post_cost(const Value *args, size_t count);
Value cel_resource_post(CelEval *eval, const Value *args);
Value cel_resource_post_in_own_namespace(CelEval *eval, const Value *args);

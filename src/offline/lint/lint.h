// offline/lint/lint.h: finds mistakes that the API server accepts in a policy, and that then make
// the policy do nothing or fail: a field that no matched kind has, and a rule for a resource that
// does not exist.
//
// It warns only where it is sure. A kind with no known schema may have any field.
#pragma once

#include "policy/policy.h"

// A policy's annotation with a comma-separated list of field names that get no warning.
#define LINT_KNOWN_FIELDS "usher.internal/known-fields"

// Appends warnings about the policy and its bindings. Kinds and schemas that the view does not know
// are not checked. `places` starts empty, in `arena`, and is the same for all policies of a set: it
// holds where the warnings so far point. False if the arena is full.
MUST_USE bool lint_policy(Arena *arena, const Policy *policy, const ClusterView *view,
                          MapBuilder *places, DiagVec *warnings);

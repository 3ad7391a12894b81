// offline/lint/lint.h: finds slips that the API server accepts in a policy, and that then make it
// do nothing or fail: a field that no matched kind has, and a rule for a resource that does not
// exist.
//
// It warns only where it is sure. A kind with no known schema may have any field.
#pragma once

#include "policy/policy.h"

// A policy's annotation that lists, with commas, names of fields that are not to be warned of.
#define LINT_KNOWN_FIELDS "usher.internal/known-fields"

// Appends warnings about the policy and its bindings. The view is asked for kinds and schemas, and
// whatever it does not know is passed over. False if the arena is full.
MUST_USE bool lint_policy(Arena *arena, const Policy *policy, const ClusterView *view,
                          DiagVec *warnings);

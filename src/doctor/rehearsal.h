// doctor/rehearsal.h: runs match conditions and in-tree policies on ordinary objects, here and not
// in the cluster, to find expressions that fail. It does no I/O; all results live in the arena.
#pragma once

#include "doctor/checkpoint.h"
#include "doctor/sample.h"

// A request for a made-up object, with the defaults that the API server would give it.
Request ordinary_request(Arena *arena, const Evidence *evidence, const SampleTarget *target,
                         Str namespace_name, Value labels);

// The same request, made by somebody else.
Request request_made_by(Arena *arena, Request request, const char *user, const char *group);

// Its `error` is what hook_match says of the condition that fails.
Rehearsal rehearse_conditions(Arena *arena, const Evidence *evidence, const Hook *hook);

// The binding's `params` must have been fetched.
Rehearsal rehearse_policy(Arena *arena, const Evidence *evidence, const InTreePolicy *policy,
                          const InTreeBinding *binding);

// Clears the binding's error if its dry run shows that a real request does not have it.
void rehearsal_review(Arena *arena, const Evidence *evidence, const InTreePolicy *policy,
                      InTreeBinding *binding);

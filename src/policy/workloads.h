// policy/workloads.h: which bindings also judge the pod templates of workloads at admission. The
// judging itself is in offline/templates.h.
//
// A binding's annotation counts first, then its policy's. PolicyOptions.workloads is the default
// for native policies only, since the other engines have their own ways to reach workloads.
#pragma once

#include "policy/dialect/reader.h"

#define POLICY_WORKLOADS_ANNOTATION "usher.internal/workloads"

// Whether the rules of the policy and of the binding take in the creation of some object of this
// built-in resource, in version v1. Selectors and conditions may still rule any one object out.
bool bound_matches_creation(BoundPolicy bound, const char *group, const char *resource);

// Fails if the document's annotation has a wrong value.
MUST_USE bool policy_workloads_check(PolicyReader *reader, Node document);

// Sets the binding's `workloads`. `policy` is one of the reader's. Fails only if the arena is full.
MUST_USE bool policy_workloads_bind(PolicyReader *reader, PolicyBinding *binding,
                                    const Policy *policy);

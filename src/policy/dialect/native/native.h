// policy/dialect/native/native.h: Kubernetes' own ValidatingAdmissionPolicy and
// MutatingAdmissionPolicy. usher reads, evaluates and words them as the API server does.
//
// Code that is about these kinds in particular, such as the diagnosis of a cluster's in-tree
// policies, includes this header. All other code reaches the dialect through a Policy's `type`.
#pragma once

#include "policy/dialect/dialect.h"

#define NATIVE_MAX_CONDITIONS 64

extern const PolicyDialect native_dialect;
extern const ExpressionEnvironment native_environment;

// These read the name, the matching rules, the params and the failurePolicy or the actions. They
// check nothing and compile no expression, so they also take what a newer cluster has accepted.
// False if the arena is full.
MUST_USE bool native_read_policy_unchecked(Arena *arena, Node document, PolicyKind kind,
                                           Policy *out);
MUST_USE bool native_read_binding_unchecked(Arena *arena, Node document, PolicyKind kind,
                                            PolicyBinding *out);

// The first minor release of Kubernetes that serves policies of this kind.
int native_first_release(PolicyKind kind);

// The newest apiVersion in which a minor release serves them; for a release that is too old, the
// oldest apiVersion.
const char *native_api_version(PolicyKind kind, int release);

// policy/dialect/kyverno/images/images.h: Kyverno's ImageValidatingPolicy and its Namespaced form.
// docs/kyverno-images.md says where usher differs from Kyverno.
//
// A document becomes a validating part, and a preparatory part that pins tags to digests. Each has
// its copies for workloads. The validating part trusts nothing that the other has done.
#pragma once

#include "cel/function.h"
#include "policy/dialect/dialect.h"

extern const PolicyDialect kyverno_images_dialect;

// The functions that only these kinds have, and the type of an item of `attestors`.
extern const CelLibrary kyverno_images_library;
extern const CelType kyverno_attestor_type;

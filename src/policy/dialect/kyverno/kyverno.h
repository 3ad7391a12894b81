// policy/dialect/kyverno/kyverno.h: Kyverno's CEL policies, of the API group policies.kyverno.io,
// and its PolicyException. docs/kyverno.md says where usher differs from Kyverno.
#pragma once

#include "policy/dialect/dialect.h"

extern const PolicyDialect kyverno_dialect;

// These apply to the legacy policies too.
extern const EngineExclusions kyverno_exclusions;

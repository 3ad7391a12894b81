// policy/dialect/kyverno/legacy/legacy.h: Kyverno's ClusterPolicy and Policy.
#pragma once

#include "policy/dialect/dialect.h"

extern const PolicyDialect kyverno_legacy_dialect;

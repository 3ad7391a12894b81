// policy/dialect/gatekeeper/gatekeeper.h: Gatekeeper's ConstraintTemplates and constraints.
#pragma once

#include "policy/dialect/dialect.h"

extern const PolicyDialect gatekeeper_dialect;
extern const EngineExclusions gatekeeper_exclusions;

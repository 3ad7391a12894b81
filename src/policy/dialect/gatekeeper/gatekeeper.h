// policy/dialect/gatekeeper/gatekeeper.h: Gatekeeper's ConstraintTemplates that have CEL, and their
// constraints. docs/gatekeeper.md describes them.
//
// A template is a policy, whose first two variables are `anyObject` and `params`. A constraint is a
// binding, whose `params` is the constraint itself with the defaults of the template's schema. The
// binding's `actions` are those at admission, and may be none.
#pragma once

#include "policy/dialect/dialect.h"

#define GATEKEEPER_TEMPLATE_KIND "ConstraintTemplate"
#define GATEKEEPER_TEMPLATES_GROUP "templates.gatekeeper.sh"
#define GATEKEEPER_CONSTRAINTS_GROUP "constraints.gatekeeper.sh"
#define GATEKEEPER_TEST_GROUP "test.gatekeeper.sh"

extern const PolicyDialect gatekeeper_dialect;
extern const EngineExclusions gatekeeper_exclusions;

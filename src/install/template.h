// install/template.h: expands the YAML templates in deploy/chart/objects.
//
// The Helm chart expands the same files (deploy/chart/templates/_expand.tpl), so the objects of an
// installation are written down once. deploy/chart/objects/installation.yaml explains the syntax.
#pragma once

#include "base/diag.h"
#include "data/value.h"

// Expands `text` with the map `variables`, and parses the result. A variable that the map lacks is
// null. *out lives in `arena`.
MUST_USE bool template_expand(Arena *arena, Str text, Value variables, Value *out, Diag *diag);

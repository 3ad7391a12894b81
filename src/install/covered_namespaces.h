// install/covered_namespaces.h: the namespaces for which the API server calls an installation.
// They are computed from the registered webhooks, so selectors that others have added count too.
#pragma once

#include "base/buf.h"
#include "data/value.h"

// Longer lists end in "and N more".
#define COVERED_NAMESPACES_MAX_NAMES 20

// Writes the lines "Namespaces covered: ..." and "Left out: ...". `configurations` and `namespaces`
// are lists of objects.
void covered_namespaces_write(Buf *out, Value configurations, Value namespaces, Str own_namespace);

// install/covered_namespaces.h: the namespaces for which the API server calls an installation.
// It goes by the registered webhooks, so it also shows what another writer has done to them.
#pragma once

#include "base/buf.h"
#include "data/value.h"

// Longer lists end in "and N more".
#define COVERED_NAMESPACES_MAX_NAMES 20

// `configurations` and `namespaces` are lists. `home` is the installation's own namespace.
void covered_namespaces_write(Buf *out, Value configurations, Value namespaces, Str home);

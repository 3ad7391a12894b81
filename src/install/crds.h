// install/crds.h: the minimal CustomResourceDefinitions that an installation adds where a cluster
// lacks the real ones. They are not part of the installation: they have none of its labels, and
// are never changed or deleted, since deleting a CRD deletes all objects of its kind. Pure.
#pragma once

#include "install/installation.h"
#include "policy/dialect/engines.h"

// A list with one for each kind that usher runs of the adopted engines. For reports it has those of
// one report API, unless `known` (the cluster's kinds, or NULL) shows that one is served. The
// caller checks the arena.
Value crds_for(Arena *arena, const Installation *installation, const KindInfoVec *known);

bool crds_has_status(const EngineKind *kind);

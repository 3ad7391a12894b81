// source/catalog_ids.h: gives each binding of a catalog the id by which registration knows it. The
// queries by id are declared in source/catalog.h.
#pragma once

#include "source/catalog.h"

// `documents` are those from which the catalog's set was loaded. The caller checks the arena.
void catalog_index_ids(Arena *arena, Catalog *catalog, const NodeVec *documents);

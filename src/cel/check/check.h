// cel/check/check.h: the type checker. It gives each node its type, resolves names to variables and
// calls to table rows, and refuses what the API server refuses. Private to cel/.
#pragma once

#include "cel/program.h"

// Changes the tree in place. *local_count is how many slots its loops need.
// Scratch work is done in an arena of its own, so only the final types stay in `arena`.
MUST_USE bool cel_check(Arena *arena, const CelEnv *env, CelExpr *root, size_t *local_count,
                        Diag *diag);

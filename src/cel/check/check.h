// cel/check/check.h: the type checker. It gives each node its type, resolves names to variables and
// calls to overloads, and rejects what the API server rejects. Private to cel/.
#pragma once

#include "cel/program.h"

// Changes the tree in place, and sets *local_count to the number of slots that its loop variables
// need. Temporary data goes in a separate arena, so only the final types stay in `arena`.
MUST_USE bool cel_check(Arena *arena, const CelEnv *env, CelExpr *root, size_t *local_count,
                        Diag *diag);

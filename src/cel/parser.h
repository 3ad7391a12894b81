// cel/parser.h: parses an expression into a tree, within the API server's limits. Private to cel/.
#pragma once

#include "cel/ast.h"

#define CEL_MAX_CODE_POINTS 100000
// Limits both the nesting of brackets and the length of a chain of operators, selections and method
// calls.
#define CEL_MAX_NESTING 250

MUST_USE bool cel_parse(Arena *arena, const Source *source, CelExpr **out, Diag *diag);

// If `call` is a macro, rewrites it in place as a loop or a has() test.
MUST_USE bool cel_expand_macro(CelExpr *call, Diag *diag);

// The minor release of Kubernetes that added the macro which `loop` was written with.
int cel_macro_since(const CelExpr *loop);

// For suggestions; NULL past the last.
const char *cel_macro_name(size_t index);

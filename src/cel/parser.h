// cel/parser.h: text to tree, within the API server's limits. Private to cel/.
#pragma once

#include "cel/ast.h"

#define CEL_MAX_CODE_POINTS 100000
// Both of nested brackets, and of operators, selections and method calls on top of each other.
#define CEL_MAX_NESTING 250

MUST_USE bool cel_parse(Arena *arena, const Source *source, CelExpr **out, Diag *diag);

// If `call` is a macro, makes it the loop or the presence test that it stands for.
MUST_USE bool cel_expand_macro(CelExpr *call, Diag *diag);

// The minor release of Kubernetes that added the macro which `loop` was written with.
int cel_macro_since(const CelExpr *loop);

// For suggestions; NULL past the last.
const char *cel_macro_name(size_t index);

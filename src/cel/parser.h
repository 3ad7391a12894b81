// cel/parser.h: parses an expression into a tree, within the API server's limits. Private to cel/.
#pragma once

#include "cel/function.h"

#define CEL_MAX_CODE_POINTS 100000
// Limits both the nesting of brackets and the length of a chain of operators, selections and method
// calls.
#define CEL_MAX_NESTING 250

MUST_USE bool cel_parse(Arena *arena, const Source *source, CelExpr **out, Diag *diag);

// If `call` is a macro, rewrites it in place as a loop or a has() test.
MUST_USE bool cel_expand_macro(CelExpr *call, Diag *diag);

// One form of a macro that loops. has() is not among these.
typedef struct {
    const char *name;
    size_t variables;
    bool filters; // has a condition between its variables and its body
    CelLoopKind loop;
    int since;                 // the minor release of Kubernetes that added it; 0 for always
    const CelLibrary *library; // which the environment must list; NULL if part of the language
} CelMacro;

// Ends with a NULL name.
extern const CelMacro cel_macros[];

// The macro that a loop was written with.
const CelMacro *cel_macro_of(const CelExpr *loop);

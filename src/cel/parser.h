// cel/parser.h: parses an expression into a tree, within the API server's limits. Private to cel/.
#pragma once

#include "cel/function.h"

#define CEL_MAX_CODE_POINTS 100000
// Limits both the nesting of brackets and the length of a chain of operators, selections and method
// calls.
#define CEL_MAX_NESTING 250

// Expands the macros of the language itself, and those of `libraries`, which ends with NULL.
MUST_USE bool cel_parse(Arena *arena, const CelLibrary *const *libraries, const Source *source,
                        CelExpr **out, Diag *diag);

// If `call` is a macro, rewrites it in place.
MUST_USE bool cel_expand_macro(Arena *arena, const CelLibrary *const *libraries, CelExpr *call,
                               Diag *diag);

// One form of a macro that loops over its receiver.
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

// The macro that a loop was written with. For cel.bind it is the empty row at the end.
const CelMacro *cel_macro_of(const CelExpr *loop);

// The name of the macro, of a library that Kubernetes lacks, that was expanded to `expr`.
const char *cel_extension_macro_name(const CelExpr *expr);

// cel/program.h: compiles the text of an expression into a program, and runs it. Start reading cel/
// here: compiling is parser.h, then check/check.h, then run/plan.h.
//
// Types, overloads and regexes are resolved here, at load, so requests do not pay for them. A
// program never changes once built, so threads share it without locks.
#pragma once

#include "base/diag.h"
#include "cel/ast.h"
#include "cel/eval.h"

typedef struct CelProgram CelProgram;
typedef struct CelLibrary CelLibrary;

// What an expression may refer to.
typedef struct {
    // A variable's name may contain dots. A variable whose type is NULL is not declared, which lets
    // several environments number their variables the same way.
    const CelField *variables;
    size_t variable_count;
    // The minor release of Kubernetes that must accept the expression, or 0 to accept everything
    // that usher knows. A release accepts only the features that the release before it had.
    int release;
    bool mutation;  // Object{}, JSONPatch{} and jsonpatch.escapeKey exist
    bool unchecked; // treats every type as dyn, for the cel-spec tests; Kubernetes never does
    bool allows_mixed_literals; // the entries of a list or map literal may differ in type
    // The libraries whose functions, macros and types the expression may use, in the order of
    // overload resolution. Required, and ends with NULL. See cel/libraries.h.
    const CelLibrary *const *libraries;
} CelEnv;

// *out lives in `arena` and points into `source`, as does the span of a failure, so `source` and
// the types and libraries in `env` must last as long.
MUST_USE bool cel_compile(Arena *arena, const CelEnv *env, const Source *source,
                          const CelProgram **out, Diag *diag);

const CelType *cel_program_type(const CelProgram *program);

// The type-checked tree, for code that analyses what an expression uses.
const CelExpr *cel_program_tree(const CelProgram *program);

// An estimate of how many levels of nesting the expression can add around the values that it reads.
// It is never much too low.
size_t cel_program_nesting(const CelProgram *program);

// Whether the expression names variable number `variable` of its environment.
bool cel_program_reads(const CelProgram *program, size_t variable);

// The name of a function or macro that the expression uses from a library that is not in
// Kubernetes. NULL if there is none.
const char *cel_program_extension(const CelProgram *program);

// Whether the expression calls an overload that has the CelOverloadFlag `flag`.
bool cel_program_has_call(const CelProgram *program, unsigned flag);

// How many slots the expression's loop variables need.
size_t cel_program_local_count(const CelProgram *program);

// Compiles one subexpression, `part`, of the tree of `whole`, so that a trace can show its value.
// Each run takes the variables of the enclosing loops from `locals`, by slot. NULL if the arena is
// full.
const CelProgram *cel_program_subexpression(Arena *arena, const CelProgram *whole,
                                            const CelExpr *part, const Value *locals);

// The text of `part` on one line, with no comments.
Str cel_expr_text(Arena *arena, const CelExpr *part);

// Returns the result, or an error value. Afterwards eval->cost holds the cost, and eval->stop says
// whether the evaluation stopped early. A callback that itself evaluates an expression needs its
// own CelEval.
Value cel_run(const CelProgram *program, CelEval *eval);

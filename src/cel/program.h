// cel/program.h: turns the text of an expression into something that can be run.
// Types, overloads and regexes are resolved here, at load, so requests do not pay for them.
// A program never changes once built, so threads share it without locks.
#pragma once

#include "base/diag.h"
#include "cel/ast.h"
#include "cel/eval.h"

typedef struct CelProgram CelProgram;

// What an expression may refer to.
typedef struct {
    // A name may have dots. A variable whose type is NULL is not declared, so that environments
    // can share one numbering.
    const CelField *variables;
    size_t variable_count;
    // The minor release of Kubernetes that must accept the expression, or 0 for all that is known.
    // A release accepts only what the release before it had.
    int release;
    bool mutation;  // Object{}, JSONPatch{} and jsonpatch.escapeKey exist
    bool unchecked; // every type is dyn, as the cel-spec tests need; never so in Kubernetes
} CelEnv;

// *out lives in `arena` and points into `source`, as does the span of a failure, so `source` and
// the types in `env` must last as long.
MUST_USE bool cel_compile(Arena *arena, const CelEnv *env, const Source *source,
                          const CelProgram **out, Diag *diag);

const CelType *cel_program_type(const CelProgram *program);

// The checked tree, for those who ask what an expression uses.
const CelExpr *cel_program_tree(const CelProgram *program);

// About how many levels its result can lie around the values that it reads; never far fewer.
size_t cel_program_nesting(const CelProgram *program);

// Whether the expression names variable number `variable` of its environment.
bool cel_program_reads(const CelProgram *program, size_t variable);

// The name of a function that the expression calls and that Kubernetes lacks, or NULL.
const char *cel_program_extension(const CelProgram *program);

// How many slots the variables of its loops take.
size_t cel_program_local_count(const CelProgram *program);

// A program for one `part` of the tree of `whole`, to see what that part gives. Each run takes the
// variables of the loops around the part from `locals`, by slot. NULL if the arena is full.
const CelProgram *cel_program_subexpression(Arena *arena, const CelProgram *whole,
                                            const CelExpr *part, const Value *locals);

// The text of `part` on one line, with no comments.
Str cel_expr_text(Arena *arena, const CelExpr *part);

// The result, or an error value. Afterwards eval->cost holds the cost, and eval->stop says whether
// the error is one that nothing may absorb. A hook that evaluates needs a CelEval of its own.
Value cel_run(const CelProgram *program, CelEval *eval);

// cel/function.h: a library function is a table row. The checker, the evaluator and the reference
// page all read the same row. cel/libraries.c lists the tables.
#pragma once

#include "base/diag.h"
#include "cel/ast.h"
#include "cel/eval.h"

#define CEL_MAX_ARGS 4

typedef enum {
    CEL_GLOBAL, // f(a, b), or a.b.f(c) when the name has dots
    CEL_METHOD, // a.f(b): the receiver is the first argument
} CelCallStyle;

typedef enum {
    // `cost` applies only where the checker settled on this one row; a call that is dispatched at
    // run time costs 1. So it is with cel-go's own functions, while Kubernetes' cost by name.
    CEL_COST_IF_UNAMBIGUOUS = 1,
    // `run` takes arguments of any type, and gives its own error for a wrong one.
    CEL_UNGUARDED = 2,
    // A call on constants is evaluated at load, is free, and refuses the policy if it fails.
    CEL_FOLDS = 4,
    // Exists only in a mutation's own expression.
    CEL_MUTATION_ONLY = 8,
    // Stands behind a macro, and is left out of the reference.
    CEL_HIDDEN = 16,
    // A call that is dispatched to this row at run time is priced as the last row of its name.
    CEL_COST_OF_LAST = 32,
} CelOverloadFlag;

typedef struct CelOverload {
    const char *name;
    CelCallStyle style;
    const CelType *params[CEL_MAX_ARGS];
    const CelType *result;

    // No argument is an error, and each has its parameter's type, though of a list or a map only
    // the first entry was looked at. Arguments past the last are absent. The result may be absent
    // or cut short if the arena is full: the evaluator checks for that.
    Value (*run)(CelEval *eval, const Value *args);

    // Charged before `run`; NULL means 1. Unlike `run`, it may be given errors and wrong types.
    uint64_t (*cost)(const Value *args, size_t count);

    unsigned flags;
    int since; // the minor release of Kubernetes that added it; 0 for always

    // Optional: examines a type-checked call, to refuse bad literals.
    bool (*check)(Arena *arena, const CelExpr *call, Diag *diag);

    // Optional: works at load on the arguments that are constants (the others are absent), and
    // leaves in *out what `run` then finds in eval->prepared. A failure refuses the expression.
    bool (*prepare)(Arena *arena, const Value *constants, const void **out, Diag *diag);

    // For the reference, on the first of a run of rows with one name. The example is an
    // expression that the tests require to be true.
    const char *doc;
    const char *example;
} CelOverload;

typedef struct {
    const char *title;
    const char *intro; // Markdown, for the reference; may be NULL
    const CelOverload *overloads;
    size_t count;
    const CelType *const *named_types; // those that an expression can name; ends with NULL
} CelLibrary;

// In the order in which a call is dispatched at run time; ends with NULL.
extern const CelLibrary *const cel_libraries[];

// Walks the rows of one name, or all rows if the name is empty:
//     for (CelOverloadIter rows = {name}; cel_next_overload(&rows);) ... rows.row ...
typedef struct {
    Str name;
    const CelOverload *row;
    size_t library, next;
} CelOverloadIter;

bool cel_next_overload(CelOverloadIter *rows);

// "string.startsWith(string) -> bool"
void cel_overload_write(Buf *out, const CelOverload *overload);

size_t cel_overload_arity(const CelOverload *overload);

// "no such overload: name(type, type)"
Value cel_no_overload_for(CelEval *eval, const char *name, const Value *args, size_t count);

// The error of an operator, or of `size`, on a first operand that has no such operation at all.
Value cel_unsupported(CelEval *eval, const char *name, Value operand);

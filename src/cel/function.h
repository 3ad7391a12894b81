// cel/function.h: how a CEL function is declared. Each overload is one row of its library's table,
// and the checker, the evaluator and the reference page all read that row. cel/libraries.h lists
// the libraries, and a CelEnv says which of them an expression may use.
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
    // `cost` applies only if the checker resolved the call to this one overload; a call that is
    // dispatched at run time costs 1. cel-go's own functions behave this way, whereas Kubernetes
    // looks up the cost of its functions by name.
    CEL_COST_IF_UNAMBIGUOUS = 1,
    // `run` takes arguments of any type, and gives its own error for a wrong one.
    CEL_UNGUARDED = 2,
    // A call whose arguments are constants is evaluated at compile time and costs nothing. If that
    // evaluation fails, the expression is rejected.
    CEL_FOLDS = 4,
    // The overload is declared only where CelEnv.mutation is set.
    CEL_MUTATION_ONLY = 8,
    // The overload is left out of the reference page, for example because it implements a macro.
    CEL_HIDDEN = 16,
    // A call that is dispatched to this overload at run time has the cost of the last overload of
    // the same name.
    CEL_COST_OF_LAST = 32,
    // A call that fits this overload goes to no other, wherever its library is in the list.
    CEL_OVERRIDES = 64,
    // The overload asks the host for an access review, or about an image.
    CEL_REVIEWS_ACCESS = 128,
    CEL_READS_IMAGES = 256,
} CelOverloadFlag;

typedef struct CelOverload {
    const char *name;
    CelCallStyle style;
    const CelType *params[CEL_MAX_ARGS];
    const CelType *result;

    // Implements the overload. No argument is an error value, and each has its parameter's type,
    // although only the first entry of a list or map has been checked. Arguments past the last
    // parameter are absent. If the arena is full, the result may be absent or truncated: the
    // evaluator checks for that.
    Value (*run)(CelEval *eval, const Value *args);

    // The cost, which is charged before `run`; NULL means 1. Unlike `run`, this function may be
    // given errors and arguments of the wrong type.
    uint64_t (*cost)(const Value *args, size_t count);

    unsigned flags;
    int since; // the minor release of Kubernetes that added it; 0 for always

    // Optional: examines a type-checked call, to reject invalid literals.
    bool (*check)(Arena *arena, const CelExpr *call, Diag *diag);

    // Optional: precomputes something at compile time from the arguments that are constants (the
    // others are absent). `run` later finds *out in eval->prepared. A failure rejects the
    // expression.
    bool (*prepare)(Arena *arena, const Value *constants, const void **out, Diag *diag);

    // For an overload that reads other objects: says which, or fails as `check` does. *out becomes
    // the call's `lookup`, and `run` finds it in eval->prepared.
    bool (*read_lookup)(Arena *arena, const CelExpr *call, const CelLookup **out, Diag *diag);

    // Text for the reference page, set on the first of the consecutive overloads that share a name.
    // The example is an expression that the tests require to be true.
    const char *doc;
    const char *example;
} CelOverload;

typedef struct CelLibrary {
    const char *title;
    const char *intro; // Markdown, for the reference page; may be NULL
    const CelOverload *overloads;
    size_t count;
    const CelType *const *named_types; // the types that an expression can name; ends with NULL
    // The API server lacks this library, so it cannot evaluate an expression that calls it.
    bool not_in_kubernetes;
} CelLibrary;

// Whether `libraries` has `library`. NULL stands for the language itself, and gives true.
bool cel_library_is_listed(const CelLibrary *const *libraries, const CelLibrary *library);

// Iterates over the overloads of one name in a list of libraries, or over all of their overloads if
// the name is empty:
//
//     for (CelOverloadIter it = {env->libraries, name}; cel_next_overload(&it);)
//         ... it.overload ...
typedef struct {
    const CelLibrary *const *library; // points into the list, at the library of `overload`
    Str name;
    const CelOverload *overload;
    size_t next;
} CelOverloadIter;

bool cel_next_overload(CelOverloadIter *it);

// Appends the signature, such as "string.startsWith(string) -> bool".
void cel_overload_write(Buf *out, const CelOverload *overload);

size_t cel_overload_arity(const CelOverload *overload);

// The error "no such overload: name(type, type)".
Value cel_no_overload_for(CelEval *eval, const char *name, const Value *args, size_t count);

// The error for an operator, or `size`, whose first operand has a type with no such operation.
Value cel_unsupported(CelEval *eval, const char *name, Value operand);

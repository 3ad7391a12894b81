// cel/check/checker.h: what the files of the checker share.
#pragma once

#include "cel/check/check.h"
#include "cel/check/unify.h"
#include "cel/function.h"

#define CEL_SINCE_OPTIONALS 28

// A loop variable that is in scope. These form a linked list, innermost first.
typedef struct CelLocal {
    const struct CelLocal *outer;
    Str name;
    const CelType *type;
    size_t slot;
} CelLocal;

typedef struct {
    Arena *arena; // the arena of the program being compiled
    const CelEnv *env;
    Diag *diag;
    CelUnifier unifier; // its arena holds the checker's temporary data
    const CelLocal *scope;
    size_t slots_in_use, slot_count;
} CelChecker;

MUST_USE bool check_expr(CelChecker *checker, CelExpr *expr);
MUST_USE bool check_name(CelChecker *checker, CelExpr *name);
MUST_USE bool check_select(CelChecker *checker, CelExpr *select);
MUST_USE bool check_call(CelChecker *checker, CelExpr *call);
MUST_USE bool check_loop(CelChecker *checker, CelExpr *loop);
MUST_USE bool check_collection(CelChecker *checker, CelExpr *literal); // a list or a map
MUST_USE bool check_struct(CelChecker *checker, CelExpr *expr);

// Checks that all entries of a list or map literal have the same type. Call it once types are
// final.
MUST_USE bool check_uniform(CelChecker *checker, const CelExpr *literal);

// Resolves `call` to the overload that fits these argument types, and gives the call that
// overload's result type.
MUST_USE bool check_overloads(CelChecker *checker, CelExpr *call, Str name,
                              const CelType *const *types, size_t count);

// The type of a field of a struct type.
MUST_USE bool check_field(CelChecker *checker, const CelType *type, Str name, Span span,
                          const CelType **out);

// Fails with "expected type ... but found ..." unless the checked `expr` fits `want`.
MUST_USE bool check_fits(CelChecker *checker, const CelExpr *expr, const CelType *want);
MUST_USE bool check_mismatch(CelChecker *checker, Span span, const CelType *want,
                             const CelType *have);

// Whether the environment's Kubernetes release accepts a feature that was added in 1.`since`.
// check_release also reports the error if not.
bool check_is_released(const CelChecker *checker, int since);
MUST_USE bool check_release(CelChecker *checker, int since, Span span, Str feature);

// The innermost loop variable of that name, or NULL.
const CelLocal *check_find_local(const CelChecker *checker, Str name);

// "a.b.c" if `expr` is only names and dots, else empty.
Str check_dotted_name(CelChecker *checker, const CelExpr *expr);

// Fails with "undeclared reference".
MUST_USE bool check_undeclared(CelChecker *checker, Span span, Str name);

static inline Arena *check_scratch(CelChecker *checker) {
    return checker->unifier.arena;
}

static inline const CelType *check_wrap(CelChecker *checker, const CelType *shape,
                                        const CelType *param) {
    return cel_type_with(check_scratch(checker), shape, param, NULL);
}

// The type as far as it has been inferred, formatted for a message.
static inline Str check_type_text(CelChecker *checker, const CelType *type) {
    return cel_type_text(check_scratch(checker), unify_resolve(&checker->unifier, type, true));
}

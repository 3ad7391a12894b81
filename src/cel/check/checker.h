// cel/check/checker.h: what the files of the checker share.
#pragma once

#include "cel/check/check.h"
#include "cel/check/unify.h"
#include "cel/function.h"

#define CEL_SINCE_OPTIONALS 28

// A loop's variable. The innermost comes first.
typedef struct Scope {
    const struct Scope *outer;
    Str name;
    const CelType *type;
    size_t slot;
} Scope;

typedef struct {
    Arena *arena; // the program's
    const CelEnv *env;
    Diag *diag;
    Unifier unifier; // its arena is scratch
    const Scope *scope;
    size_t slots_in_use, slot_count;
} Checker;

MUST_USE bool check_expr(Checker *checker, CelExpr *expr);
MUST_USE bool check_name(Checker *checker, CelExpr *name);
MUST_USE bool check_select(Checker *checker, CelExpr *select);
MUST_USE bool check_call(Checker *checker, CelExpr *call);
MUST_USE bool check_loop(Checker *checker, CelExpr *loop);
MUST_USE bool check_list(Checker *checker, CelExpr *list);
MUST_USE bool check_map(Checker *checker, CelExpr *map);
MUST_USE bool check_struct(Checker *checker, CelExpr *expr);

// Once types are final: the entries of a list or map literal must all have one type.
MUST_USE bool check_uniform(Checker *checker, const CelExpr *literal);

// Gives `call` the row that fits these argument types, and that row's result type.
MUST_USE bool check_overloads(Checker *checker, CelExpr *call, Str name,
                              const CelType *const *types, size_t count);

// The type of a field of a struct type.
MUST_USE bool check_field(Checker *checker, const CelType *type, Str name, Span span,
                          const CelType **out);

// Fails with "expected type ... but found ..." unless the checked `expr` fits `want`.
MUST_USE bool check_fits(Checker *checker, const CelExpr *expr, const CelType *want);
MUST_USE bool check_mismatch(Checker *checker, Span span, const CelType *want, const CelType *have);

bool check_is_released(const Checker *checker, int since);
MUST_USE bool check_release(Checker *checker, int since, Span span, Str feature);

// "a.b.c" if `expr` is only names and dots, else empty.
Str check_dotted_name(Checker *checker, const CelExpr *expr);

// Fails with "undeclared reference".
MUST_USE bool check_undeclared(Checker *checker, Span span, Str name);

static inline Arena *check_scratch(Checker *checker) {
    return checker->unifier.arena;
}

static inline const CelType *check_wrap(Checker *checker, const CelType *shape,
                                        const CelType *param) {
    return cel_type_with(check_scratch(checker), shape, param, NULL);
}

// As it stands now, for a message.
static inline Str check_type_text(Checker *checker, const CelType *type) {
    return cel_type_text(check_scratch(checker), unify_resolve(&checker->unifier, type, true));
}

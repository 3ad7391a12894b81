// offline/lint/expressions.h: one pass over a policy's expressions, in search of fields that do not
// exist. Nothing here reports a full arena, since lint_policy checks for that at the end.
#pragma once

#include "data/build.h"
#include "k8s/schema/type_union.h"
#include "offline/lint/lint.h"

typedef struct {
    Arena *arena;
    const Policy *policy;
    const ClusterView *view;
    TypeUnion inputs[INPUT_COUNT];
    TypeUnion *variables; // by slot
    DiagVec *warnings;
    MapBuilder warned;  // each expression and message, joined
    MapBuilder *places; // see lint_policy
    size_t writes_followed;
} LintPolicy;

// One expression.
typedef struct {
    LintPolicy *lint;
    const Expression *expression;
    TypeUnion *locals; // by slot
} LintExpression;

// Adds a warning at `written`, which is a slice of the expression's text.
void lint_warn(const LintExpression *walk, Diag *warning, Str written);

// The types of a field. If there is no such field, this warns at `written`, which is a slice of the
// expression's text, and gives an unknown type.
TypeUnion lint_field(const LintExpression *walk, TypeUnion holder, Str name, Str written);

// reads.c: checks the fields that an expression reads, and the JSONPatches that it builds. Gives
// the types of its result.
TypeUnion lint_reads(LintPolicy *lint, const Expression *expression);

// writes.c: checks the fields that the literals in `expr` would put at `target`.
void lint_writes(const LintExpression *walk, const CelExpr *expr, TypeUnion target);
void lint_patch_writes(const LintExpression *walk, const CelExpr *patch);

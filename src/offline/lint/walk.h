// offline/lint/walk.h: one pass over a policy's expressions, in search of fields that do not exist.
// Nothing here reports a full arena, since lint_policy checks for that at the end.
#pragma once

#include "data/build.h"
#include "k8s/schema/outline.h"
#include "offline/lint/lint.h"

typedef struct {
    Arena *arena;
    const Policy *policy;
    const ClusterView *view;
    Outline inputs[INPUT_COUNT];
    Outline *variables; // by slot
    DiagVec *warnings;
    MapBuilder warned; // each expression and message, joined
    size_t writes_followed;
} Lint;

// One expression.
typedef struct {
    Lint *lint;
    const Expression *expression;
    Outline *locals; // by slot
} Walk;

// The outline of a field. If there is no such field, this warns of `written`, which is a slice of
// the expression's text, and gives an unknown outline.
Outline walk_field(const Walk *walk, Outline holder, Str name, Str written);

// reads.c: checks what an expression reads, and the JSONPatches that it builds. Gives the outline
// of its result.
Outline reads_check(Lint *lint, const Expression *expression);

// writes.c: checks the fields that the literals in `expr` would put at `target`.
void writes_check(const Walk *walk, const CelExpr *expr, Outline target);
void writes_check_patch(const Walk *walk, const CelExpr *patch);

// cel/lib/format.h: the string method `format`, for the table in strings.c.
// Kubernetes has cel-go's first design of it, which writes numbers for the en-US locale.
#pragma once

#include "cel/function.h"

Value cel_format(CelEval *eval, const Value *args);

// Where both the text and the list are literals: checks the clauses against the list's items.
MUST_USE bool cel_format_check(Arena *arena, const CelExpr *call, Diag *diag);

// cel/lib/format.h: the string method `format`, for the table in strings.c.
// Kubernetes uses cel-go's first version of it, which formats numbers for the en-US locale.
#pragma once

#include "cel/function.h"

Value cel_format(CelEval *eval, const Value *args);

// If both the format string and the list are literals, checks each clause against its list item.
MUST_USE bool cel_format_check(Arena *arena, const CelExpr *call, Diag *diag);

// policy/trace/breakdown.h: breaks an expression down into the subexpressions that decided its
// value.
//
// The subexpressions are run again, one at a time and on a budget of their own, by the evaluator
// that ran the whole. So the trace shows what that evaluator computes, and an ordinary evaluation
// has to record nothing.
#pragma once

#include "policy/eval/activation.h"

// Breaks down the expression whose run `event` reports. The result is a tree of {expression, value
// or error, note, source, parts}, in `arena`. *is_secret says whether the expression's value may
// hold the data of a Secret.
Value breakdown_expression(Arena *arena, const PolicyEvent *event, ExpressionRole role,
                           const Expression *expression, bool *is_secret);

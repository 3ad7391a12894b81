// policy/trace/breakdown.h: takes an expression apart, to show the parts that decided its value.
//
// The parts are run again, one at a time and on a budget of their own, by the evaluator that ran
// the whole. So what is shown is what it computes, and it has to record nothing.
#pragma once

#include "policy/eval/activation.h"

// Of an expression that has just been run, as `event` tells. The result is a tree of
// {expression, value or error, note, source, parts}, in `arena`.
Value breakdown_expression(Arena *arena, const PolicyEvent *event, ExpressionRole role,
                           const Expression *expression, bool *is_secret);

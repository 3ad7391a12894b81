// policy/eval/validate.h: the API server's way of running a validating policy. Other engines embed
// the API server's evaluator, so their dialects use this too.
#pragma once

#include "policy/eval/evaluation.h"

// Has the form of a dialect's `evaluate`. A failure stops nothing: every validation gives its
// result.
bool validate_as_api_server(Evaluation *evaluation);

// cel/lib/go_numbers.h: parses integers, with Go's error messages, which several libraries pass on
// to the user.
#pragma once

#include "cel/eval.h"

// An int, or the error of strconv.Atoi.
Value cel_go_atoi(CelEval *eval, Str text);

// A uint, or the error of strconv.ParseUint.
Value cel_go_parse_uint(CelEval *eval, Str text);

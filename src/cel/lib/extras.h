// cel/lib/extras.h: the `usher.` functions that other libraries offer under names of their own.
// Each is the `run` of an overload.
#pragma once

#include "cel/eval.h"

Value cel_run_now(CelEval *eval, const Value *args);
Value cel_run_sha256(CelEval *eval, const Value *args);
Value cel_run_to_json(CelEval *eval, const Value *args);

// A digest as a string of lower-case hex digits.
Value cel_hex_string(CelEval *eval, const unsigned char *bytes, size_t count);

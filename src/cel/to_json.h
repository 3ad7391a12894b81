// cel/to_json.h: turns a CEL value into a JSON tree, by protobuf's JSON mapping as the API server
// does for the value of a JSONPatch: bytes become base64, a duration "60s", an optional its value.
#pragma once

#include "cel/eval.h"

typedef enum {
    // Integers past 2^53 become strings, and a library's value is an error.
    CEL_JSON_PATCH,
    // For people: integers stay numbers, none is null, and a library's value is its text.
    CEL_JSON_DISPLAY,
    // For usher.toJSON: like CEL_JSON_PATCH, but numbers stay numbers, and the conversion is
    // charged to the evaluation's cost.
    CEL_JSON_TEXT,
} CelJsonMode;

// Returns the JSON tree, or an error value.
Value cel_to_json(CelEval *eval, Value value, CelJsonMode mode);

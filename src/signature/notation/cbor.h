// signature/notation/cbor.h: reads as much of CBOR (RFC 8949) as a COSE envelope of Notation's
// needs.
#pragma once

#include "base/diag.h"
#include "data/value.h"

#define CBOR_MAX_DEPTH 8
#define CBOR_MAX_ITEMS 1024 // in all

// Reads the one item that `bytes` holds. A byte string becomes VALUE_BYTES, and points into
// `bytes`. An integer with tag 1 becomes VALUE_TIMESTAMP. Other tags, floats, indefinite lengths,
// integers past 63 bits and repeated keys are refused. A failure has no span.
MUST_USE bool cbor_parse(Arena *arena, Str bytes, Value *out, Diag *diag);

// Appends a byte string.
void cbor_add_bytes(Buf *out, Str bytes);

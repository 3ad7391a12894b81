// data/json/spans.h: finds where each value of a JSON text stands. It is a second pass, so that
// the reader, which every request goes through, need not keep track.
#pragma once

#include "data/node.h"

// The value at `start` must already have been read without error. NULL if the arena is full.
const SpanTree *json_spans(Arena *arena, const Source *source, size_t start);

// data/json/spans.h: finds the source span of each value in a JSON text. This is a second pass, so
// that the parser, which every request goes through, does not have to track positions.
#pragma once

#include "data/node.h"

// The value at offset `start` must already have parsed without error. NULL if the arena is full.
const SpanTree *json_spans(Arena *arena, const Source *source, size_t start);

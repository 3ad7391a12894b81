// cli/explain/output.h: the results of `usher explain`, for a person and for a program.
#pragma once

#include "explain/explanation.h"

// `source` is file:line.
void explain_write_text(Buf *out, Arena *arena, Str source, const Explanation *explanation);
Value explain_to_value(Arena *arena, Str source, const Explanation *explanation);

// Pretty JSON, with all that a terminal might act on escaped.
void explain_write_json(Buf *out, Arena *arena, Value value);

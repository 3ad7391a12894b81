// report/trace_text.h: writes a trace for people. Policies with the same outcome share a line, so
// that hundreds of them stay readable.
#pragma once

#include "base/buf.h"
#include "data/value.h"

// `trace` comes from tracer_finish. Each line is indented by at least `indent` spaces, and safe
// for a terminal.
void trace_text_write(Buf *out, Arena *scratch, Value trace, size_t indent);

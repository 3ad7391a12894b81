// report/markup.h: escapes text for XML and HTML.
//
// The result is well-formed XML 1.0 whatever bytes are given: what XML cannot hold is spelt as an
// escape, such as \x1b. Any other character that is not printable becomes a character reference,
// which a parser reads back.
#pragma once

#include "base/buf.h"

void markup_add_text(Buf *out, Str text);

// Writes a space and NAME="VALUE".
void markup_add_attribute(Buf *out, const char *name, Str value);

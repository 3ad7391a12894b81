// cel/lib/regex/classes.h: the named classes of characters that Go's regular expressions know.
#pragma once

#include "base/buf.h"

// Whether [:name:] is a POSIX class.
bool regex_is_posix_class(Str name);

// Appends \p{name} as RE2 spells it. False if there is no such class.
MUST_USE bool regex_add_unicode_class(Buf *out, Str name, bool negated, bool in_brackets);

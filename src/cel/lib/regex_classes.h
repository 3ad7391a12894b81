// cel/lib/regex_classes.h: the named classes of characters that Go's regular expressions know.
#pragma once

#include "base/buf.h"

typedef enum {
    REGEX_CLASS_ADDED,
    REGEX_CLASS_UNKNOWN,
    // RE2 can spell it only as "all but these", which cannot be part of another class.
    REGEX_CLASS_NOT_IN_BRACKETS,
} RegexClassResult;

// The name of a [:name:].
bool regex_is_posix_class(Str name);

// Appends \p{name} as RE2 spells it.
RegexClassResult regex_add_unicode_class(Buf *out, Str name, bool negated, bool in_brackets);

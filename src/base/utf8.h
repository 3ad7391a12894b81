// base/utf8.h: code points in UTF-8. As in Go, each invalid byte decodes as one U+FFFD.
#pragma once

#include "base/buf.h"

#define UTF8_REPLACEMENT 0xFFFDu

// Decodes the code point at *at, which must be inside `s`, and moves *at past it.
uint32_t utf8_next(Str s, size_t *at);

bool utf8_valid(Str s);
size_t utf8_count(Str s);

// The byte offset of code point number `index`; s.len if there are not that many.
size_t utf8_offset(Str s, size_t index);

// Surrogates and numbers past U+10FFFF are written as U+FFFD.
void utf8_add(Buf *buf, uint32_t code_point);

// Appends `s` with each invalid byte replaced by U+FFFD.
void utf8_add_repaired(Buf *buf, Str s);

// False for control characters, invisible formatting characters and every space other than ' '.
// This is the one definition of what text, JSON, YAML, XML, logs and metric labels escape.
bool utf8_is_printable(uint32_t code_point);

// Removes Unicode white space from both ends, as Go's strings.TrimSpace does.
Str utf8_trim(Str s);

// Appends `s` with control characters and invalid bytes escaped, so that it is safe to write to a
// terminal or a log.
void utf8_add_printable(Buf *buf, Str s);

// Appends `s` in double quotes, as Go's %q writes it.
void utf8_add_quoted(Buf *buf, Str s);
Str utf8_quoted(Arena *arena, Str s);

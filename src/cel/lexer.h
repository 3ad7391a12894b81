// cel/lexer.h: cuts an expression into tokens. Private to cel/.
#pragma once

#include "base/diag.h"
#include "data/value.h"

// The names that CEL forbids although they mean nothing in it.
#define CEL_RESERVED_WORDS                                                                         \
    "as break const continue else for function if import let loop namespace package return var "   \
    "void while"

typedef enum {
    TOKEN_END,
    TOKEN_SYMBOL, // punctuation, an operator, or `in`
    TOKEN_NAME,
    TOKEN_LITERAL, // a string, bytes, true, false or null, in `value`
    // The parser converts numbers from their text, because a preceding minus sign is part of the
    // number.
    TOKEN_INT,
    TOKEN_UINT,
    TOKEN_DOUBLE,
} CelTokenKind;

typedef struct {
    CelTokenKind kind;
    Str text;
    Value value;
} CelToken;

// The tokens end with TOKEN_END, and point into `source`. Their array is in `scratch`, and their
// values are in `arena`.
MUST_USE bool cel_tokenize(Arena *arena, Arena *scratch, const Source *source, const CelToken **out,
                           Diag *diag);

static inline Span token_span(const Source *source, const CelToken *token) {
    return (Span){source, (size_t)(token->text.ptr - str_chars(source->text)), token->text.len};
}

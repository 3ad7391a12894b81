#include "cel/lexer.h"

#include "base/number.h"
#include "base/utf8.h"
#include "cel/value.h"

typedef struct {
    Arena *arena;
    const Source *source;
    size_t at;
    Diag *diag;
} Lexer;

static Str rest_of(const Lexer *lexer) {
    return str_skip(lexer->source->text, lexer->at);
}

// The character `count` bytes ahead, or NUL past the end of the text.
static char ahead(const Lexer *lexer, size_t count) {
    Str rest = rest_of(lexer);
    return (char)(count < rest.len ? rest.ptr[count] : '\0');
}

static Span span_from(const Lexer *lexer, size_t start) {
    return (Span){lexer->source, start, size_max(lexer->at - start, 1)};
}

static void skip_blanks(Lexer *lexer) {
    for (;;) {
        Str rest = rest_of(lexer);
        if (str_has_prefix(rest, STR("//")))
            lexer->at += size_min(str_find_char(rest, '\n'), rest.len);
        else if (char_is_space(ahead(lexer, 0)) && ahead(lexer, 0) != '\v')
            lexer->at++;
        else
            return;
    }
}

static void skip_digits(Lexer *lexer) {
    while (char_is_digit(ahead(lexer, 0)))
        lexer->at++;
}

static bool take_exponent(Lexer *lexer) {
    size_t sign = ahead(lexer, 1) == '+' || ahead(lexer, 1) == '-';
    if (char_lower(ahead(lexer, 0)) != 'e' || !char_is_digit(ahead(lexer, 1 + sign)))
        return false;
    lexer->at += 1 + sign;
    skip_digits(lexer);
    return true;
}

static CelTokenKind read_number(Lexer *lexer) {
    if (str_has_prefix(rest_of(lexer), STR("0x")) && char_hex_value(ahead(lexer, 2)) >= 0) {
        for (lexer->at += 2; char_hex_value(ahead(lexer, 0)) >= 0;)
            lexer->at++;
    } else {
        skip_digits(lexer);
        bool fraction = ahead(lexer, 0) == '.' && char_is_digit(ahead(lexer, 1));
        lexer->at += fraction;
        skip_digits(lexer);
        if (take_exponent(lexer) || fraction)
            return TOKEN_DOUBLE;
    }
    bool is_unsigned = char_lower(ahead(lexer, 0)) == 'u';
    lexer->at += is_unsigned;
    return is_unsigned ? TOKEN_UINT : TOKEN_INT;
}

static bool bad_escape(Lexer *lexer, size_t start) {
    diag_set_fix(lexer->diag, "double the backslash, or write a raw string: r'...'");
    return diag_fail(lexer->diag, ((Span){lexer->source, start, 2}),
                     "Syntax error: invalid escape in a string");
}

static bool read_escape(Lexer *lexer, bool is_bytes, Buf *out) {
    size_t start = lexer->at;
    char letter = ahead(lexer, 1);
    size_t simple = str_find_char(STR("abfnrtv\\'\"?`"), letter);
    if (simple != STR_NPOS) {
        buf_add_char(out, "\a\b\f\n\r\t\v\\'\"?`"[simple]);
        lexer->at += 2;
        return true;
    }
    bool octal = letter >= '0' && letter <= '3', unicode = char_lower(letter) == 'u';
    size_t len = letter == 'U' ? 10 : letter == 'u' ? 6 : 4;
    Str digits = str_slice(rest_of(lexer), octal ? 1 : 2, len);
    uint64_t code;
    if (!(octal || char_lower(letter) == 'x' || (unicode && !is_bytes)) ||
        rest_of(lexer).len < len || !number_parse_uint(digits, octal ? 8 : 16, &code))
        return bad_escape(lexer, start);
    lexer->at += len;
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        return diag_fail(lexer->diag, span_from(lexer, start), "invalid unicode code point");
    if (is_bytes)
        buf_add_char(out, (char)code);
    else
        utf8_add(out, (uint32_t)code);
    return true;
}

static bool read_quoted(Lexer *lexer, bool is_bytes, bool raw, Value *out) {
    size_t start = lexer->at;
    bool triple = ahead(lexer, 1) == ahead(lexer, 0) && ahead(lexer, 2) == ahead(lexer, 0);
    Str quote = str_slice(rest_of(lexer), 0, triple ? 3 : 1);
    Buf text = buf_in(lexer->arena);
    for (lexer->at += quote.len; !str_has_prefix(rest_of(lexer), quote);) {
        char c = ahead(lexer, 0);
        if (rest_of(lexer).len == 0 || (!triple && (c == '\n' || c == '\r')))
            return diag_fail(lexer->diag, ((Span){lexer->source, start, quote.len}),
                             "Syntax error: this string is not closed");
        if (c == '\\' && !raw) {
            if (!read_escape(lexer, is_bytes, &text))
                return false;
            continue;
        }
        lexer->at += c == '\r' && ahead(lexer, 1) == '\n' ? 2 : 1;
        buf_add_char(&text, (char)(c == '\r' ? '\n' : c));
    }
    lexer->at += quote.len;
    *out = is_bytes ? cel_bytes(buf_str(&text)) : value_string(buf_str(&text));
    return true;
}

static bool is_name_char(char c) {
    return char_is_alpha(c) || char_is_digit(c) || c == '_';
}

static void read_word(Lexer *lexer, CelToken *token) {
    size_t start = lexer->at;
    while (is_name_char(ahead(lexer, 0)))
        lexer->at++;
    Str word = str_slice(lexer->source->text, start, lexer->at);
    if (str_is(word, "true") || str_is(word, "false"))
        token->value = value_bool(word.ptr[0] == 't');
    else if (str_is(word, "null"))
        token->value = value_null();
    token->kind = value_exists(token->value) ? TOKEN_LITERAL
                  : str_is(word, "in")       ? TOKEN_SYMBOL
                                             : TOKEN_NAME;
}

static bool unknown_character(Lexer *lexer) {
    static const char *const advice[][2] = {
        {"=", "compare with '=='"},
        {"&", "'and' is '&&'"},
        {"|", "'or' is '||'"},
        {"`", "reach a key with odd characters as x['a-b']"},
        {"#", "a comment starts with '//'"},
        {"“", "use straight quotes"},
        {"‘", "use straight quotes"},
    };
    size_t start = lexer->at;
    utf8_next(lexer->source->text, &lexer->at);
    Str found = str_slice(lexer->source->text, start, lexer->at);
    for (size_t i = 0; i < COUNT_OF(advice); i++)
        if (str_is(found, advice[i][0]))
            diag_set_fix(lexer->diag, "%s", advice[i][1]);
    return diag_fail(lexer->diag, span_from(lexer, start), "Syntax error: unexpected '%.*s'",
                     STR_ARG(found));
}

static bool read_symbol(Lexer *lexer) {
    char first = ahead(lexer, 0), second = ahead(lexer, 1);
    if ((second == '=' && str_find_char(STR("=!<>"), first) != STR_NPOS) ||
        (second == first && (first == '&' || first == '|')))
        lexer->at += 2;
    else if (str_find_char(STR("()[]{}.,:?+-*/%!<>"), first) != STR_NPOS)
        lexer->at++;
    else
        return unknown_character(lexer);
    return true;
}

static bool read_token(Lexer *lexer, CelToken *token) {
    char c = ahead(lexer, 0);
    size_t is_bytes = char_lower(c) == 'b';
    size_t raw = char_lower(ahead(lexer, is_bytes)) == 'r';
    char quote = ahead(lexer, is_bytes + raw);
    if (quote == '\'' || quote == '"') {
        lexer->at += is_bytes + raw;
        token->kind = TOKEN_LITERAL;
        return read_quoted(lexer, is_bytes, raw, &token->value);
    }
    if (char_is_digit(c) || (c == '.' && char_is_digit(ahead(lexer, 1)))) {
        token->kind = read_number(lexer);
    } else if (is_name_char(c)) {
        read_word(lexer, token);
    } else if (rest_of(lexer).len > 0) {
        token->kind = TOKEN_SYMBOL;
        return read_symbol(lexer);
    }
    return true;
}

bool cel_tokenize(Arena *arena, Arena *scratch, const Source *source, const CelToken **out,
                  Diag *diag) {
    Lexer lexer = {.arena = arena, .source = source, .at = 0, .diag = diag};
    VEC(CelToken) tokens = {0};
    CelToken token;
    do {
        skip_blanks(&lexer);
        size_t start = lexer.at;
        token = (CelToken){TOKEN_END};
        if (!read_token(&lexer, &token))
            return false;
        token.text = str_slice(source->text, start, lexer.at);
        if (!VEC_PUSH(scratch, &tokens, token))
            return diag_no_memory(diag);
    } while (token.kind != TOKEN_END);
    *out = tokens.items;
    return true;
}

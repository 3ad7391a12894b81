#include "base/number.h"
#include "base/utf8.h"
#include "data/build.h"
#include "data/json.h"

#include <math.h>

// Children wait on a stack until their container closes, so each container is allocated once, at
// its final size. A map's keys and values alternate there, which is the layout of its members.
_Static_assert(sizeof(Member) == 2 * sizeof(Value), "a member is two values");
#define FIRST_STACK 256

typedef struct {
    Arena *arena;
    const char *at, *end;
    Value *stack;
    size_t stack_len, stack_cap;
    unsigned depth;
    const char *problem; // at `at`; NULL if the arena is full
} Reader;

static Value fail(Reader *reader, const char *problem) {
    reader->problem = problem;
    return NO_VALUE;
}

// The next byte that is not white space, or -1.
static inline int peek(Reader *reader) {
    for (; reader->at < reader->end; reader->at++) {
        unsigned char c = (unsigned char)*reader->at;
        if (c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r'))
            return c;
    }
    return -1;
}

static inline bool take(Reader *reader, int c) {
    bool found = peek(reader) == c;
    reader->at += found;
    return found;
}

static bool grow_stack(Reader *reader) {
    size_t size = reader->stack_cap * sizeof(Value);
    Value *stack = arena_grow(reader->arena, reader->stack, size, size * 2);
    if (!stack)
        return false;
    reader->stack = stack;
    reader->stack_cap *= 2;
    return true;
}

static inline bool push(Reader *reader, Value value) {
    if (!value_exists(value) || (reader->stack_len == reader->stack_cap && !grow_stack(reader)))
        return false;
    reader->stack[reader->stack_len++] = value;
    return true;
}

// The first byte from `at` that is a quote, a backslash, a control character or not ASCII.
static inline const char *skip_plain(const char *at, const char *end) {
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    const uint64_t ones = 0x0101010101010101u;
    for (uint64_t word; end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof word);
        uint64_t marks = ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) |
                         (word - ones * ' ') | word;
        if (marks & ones * 0x80)
            return at + __builtin_ctzll(marks & ones * 0x80) / 8;
    }
#endif
    while (at < end && *at != '"' && *at != '\\' && (signed char)*at >= ' ')
        at++;
    return at;
}

static Str remaining(const Reader *reader) {
    return (Str){reader->at, (size_t)(reader->end - reader->at)};
}

static bool parse_unicode_escape(Str text, uint64_t *unit) {
    return text.len >= 6 && str_has_prefix(text, STR("\\u")) &&
           number_parse_uint(str_slice(text, 2, 6), 16, unit);
}

static bool read_escape(Reader *reader, Buf *out) {
    Str rest = remaining(reader);
    uint64_t unit, low;
    if (parse_unicode_escape(rest, &unit)) {
        reader->at += 6;
        if ((unit & 0xFC00) == 0xD800 && parse_unicode_escape(str_skip(rest, 6), &low) &&
            (low & 0xFC00) == 0xDC00) {
            unit = 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF));
            reader->at += 6;
        }
        utf8_add(out, (uint32_t)unit);
        return true;
    }
    size_t which = rest.len > 1 ? str_find_char(STR("\"\\/bfnrt"), rest.ptr[1]) : STR_NPOS;
    if (which == STR_NPOS)
        return false;
    buf_add_char(out, "\"\\/\b\f\n\r\t"[which]);
    reader->at += 2;
    return true;
}

// The slow way, for a string that cannot be borrowed as it stands.
static Value read_escaped_string(Reader *reader) {
    Buf out = buf_in(reader->arena);
    for (;;) {
        const char *stop = skip_plain(reader->at, reader->end);
        buf_add(&out, (Str){reader->at, (size_t)(stop - reader->at)});
        reader->at = stop;
        if (stop == reader->end)
            return fail(reader, "a string is not closed");
        if (*stop == '"')
            break;
        if ((unsigned char)*stop < ' ')
            return fail(reader, "a string holds a line break or another control character");
        if (*stop != '\\') {
            size_t used = 0;
            utf8_add(&out, utf8_next(remaining(reader), &used));
            reader->at += used;
        } else if (!read_escape(reader, &out)) {
            return fail(reader, "a string holds an invalid escape");
        }
    }
    reader->at++;
    return out.failed ? NO_VALUE : value_string(buf_str(&out));
}

static inline Value read_string(Reader *reader) {
    const char *start = ++reader->at;
    const char *stop = skip_plain(start, reader->end);
    if (stop == reader->end || *stop != '"')
        return read_escaped_string(reader);
    reader->at = stop + 1;
    return value_string((Str){start, (size_t)(stop - start)});
}

static bool take_one_of(Reader *reader, char a, char b) {
    bool found = reader->at < reader->end && (*reader->at == a || *reader->at == b);
    reader->at += found;
    return found;
}

static bool take_digits(Reader *reader) {
    const char *start = reader->at;
    while (reader->at < reader->end && char_is_digit(*reader->at))
        reader->at++;
    return reader->at > start;
}

static Value spelt_double(Reader *reader, Str text) {
    SpeltDouble *spelt = ARENA_RAW(reader->arena, SpeltDouble, 1);
    if (!spelt)
        return NO_VALUE;
    spelt->text = text.ptr;
    if (!number_parse_double(text, &spelt->number))
        spelt->number = text.ptr[0] == '-' ? -INFINITY : INFINITY;
    return (Value){.kind = VALUE_DOUBLE, .len = (uint32_t)text.len, .spelt_double = spelt};
}

static Value read_number(Reader *reader) {
    const char *start = reader->at;
    take_one_of(reader, '-', '-');
    bool fine = take_one_of(reader, '0', '0') || take_digits(reader);
    if (fine && take_one_of(reader, '.', '.'))
        fine = take_digits(reader);
    if (fine && take_one_of(reader, 'e', 'E')) {
        take_one_of(reader, '+', '-');
        fine = take_digits(reader);
    }
    if (!fine)
        return fail(reader, reader->at == start ? "expected a value" : "expected a digit");
    Str text = {start, (size_t)(reader->at - start)};
    int64_t integer;
    return number_parse_int(text, 10, &integer) ? value_int(integer) : spelt_double(reader, text);
}

static Value read_word(Reader *reader, Str word, Value value) {
    if (!str_has_prefix(remaining(reader), word))
        return fail(reader, "expected a value");
    reader->at += word.len;
    return value;
}

static Value read_value(Reader *reader);

static Value read_list(Reader *reader) {
    if (take(reader, ']'))
        return value_list(NULL, 0);
    size_t first = reader->stack_len;
    do {
        if (!push(reader, read_value(reader)))
            return NO_VALUE;
    } while (take(reader, ','));
    if (!take(reader, ']'))
        return fail(reader, "expected ',' or ']'");
    size_t count = reader->stack_len - first;
    reader->stack_len = first;
    return value_list_copy(reader->arena, reader->stack + first, count);
}

static Value read_map(Reader *reader) {
    if (take(reader, '}'))
        return value_empty_map();
    size_t first = reader->stack_len;
    do {
        if (peek(reader) != '"')
            return fail(reader, "expected a key in double quotes");
        if (!push(reader, read_string(reader)))
            return NO_VALUE;
        if (!take(reader, ':'))
            return fail(reader, "expected ':'");
        if (!push(reader, read_value(reader)))
            return NO_VALUE;
    } while (take(reader, ','));
    if (!take(reader, '}'))
        return fail(reader, "expected ',' or '}'");
    size_t count = (reader->stack_len - first) / 2;
    reader->stack_len = first;
    return value_map(reader->arena, (const Member *)(reader->stack + first), count);
}

static Value read_container(Reader *reader) {
    if (reader->depth == VALUE_MAX_DEPTH)
        return fail(reader, "nested more than 10000 levels deep");
    reader->depth++;
    Value value = *reader->at++ == '{' ? read_map(reader) : read_list(reader);
    reader->depth--;
    return value;
}

static Value read_value(Reader *reader) {
    switch (peek(reader)) {
    case '"':
        return read_string(reader);
    case '{':
    case '[':
        return read_container(reader);
    case 't':
        return read_word(reader, STR("true"), value_bool(true));
    case 'f':
        return read_word(reader, STR("false"), value_bool(false));
    case 'n':
        return read_word(reader, STR("null"), value_null());
    default:
        return read_number(reader);
    }
}

bool json_parse_next(Arena *arena, const Source *source, size_t *at, Value *out, Diag *diag) {
    if (source->text.len > UINT32_MAX)
        return diag_fail(diag, NO_SPAN, "JSON of 4 GiB or more cannot be read");
    Value stack[FIRST_STACK];
    const char *start = str_chars(source->text);
    Reader reader = {arena, start + *at, start + source->text.len, stack, .stack_cap = FIRST_STACK};
    Value value = read_value(&reader);
    if (value_exists(value)) {
        peek(&reader);
        *at = (size_t)(reader.at - start);
        *out = value;
        return true;
    }
    if (!reader.problem)
        return diag_no_memory(diag);
    return diag_fail(diag, ((Span){source, (size_t)(reader.at - start), 1}), "invalid JSON: %s%s",
                     reader.problem, reader.at == reader.end ? ", but the text ends" : "");
}

bool json_parse(Arena *arena, const Source *source, Value *out, Diag *diag) {
    size_t at = 0;
    if (!json_parse_next(arena, source, &at, out, diag))
        return false;
    if (at < source->text.len)
        return diag_fail(diag, ((Span){source, at, 1}), "invalid JSON: text follows the value");
    return true;
}

bool json_parse_text(Arena *arena, Str text, Value *out, Diag *diag) {
    Source source = {.text = text};
    if (json_parse(arena, &source, out, diag))
        return true;
    if (diag->span.source)
        diag_set(diag, NO_SPAN, "%s at byte %zu", diag->message, diag->span.start);
    return false;
}

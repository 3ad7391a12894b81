#include "base/number.h"
#include "base/utf8.h"
#include "data/build.h"
#include "data/json.h"
#include "data/json/scan.h"

#include <math.h>

// Parsed children are kept on a stack until their container closes, so each container is allocated
// once, at its final size. A map's keys and values alternate on the stack, which is the same layout
// as an array of Members.
_Static_assert(sizeof(Member) == 2 * sizeof(Value), "a member is two values");
#define FIRST_STACK 256

#define MAX_QUOTED_KEY 100

typedef struct {
    Arena *arena;
    JsonScanner text;
    Value *stack, *top, *stack_end;
    unsigned levels_left;
    bool is_strict;
    const char *problem, *problem_at; // NULL if the arena is full
} JsonReader;

// Each read_ function parses the value at `at`, pushes it, and returns the position after it, or
// NULL on failure. The position is passed as an argument, and is not a member of the reader, so
// that it stays in a register.

static const char *fail(JsonReader *reader, const char *at, const char *problem) {
    reader->problem = problem;
    reader->problem_at = at;
    return NULL;
}

static inline const char *skip_space(const JsonReader *reader, const char *at) {
    while (at < reader->text.end && (unsigned char)*at <= ' ' &&
           (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

static inline bool take_here(const JsonReader *reader, const char **at, char c) {
    if (*at == reader->text.end || **at != c)
        return false;
    ++*at;
    return true;
}

// Skips white space, which an API server never sends, and then consumes `c` if it is next.
static inline bool take(const JsonReader *reader, const char **at, char c) {
    if (take_here(reader, at, c))
        return true;
    if (LIKELY(*at == reader->text.end || **at > ' '))
        return false;
    *at = skip_space(reader, *at);
    return take_here(reader, at, c);
}

static Str remaining(const JsonReader *reader, const char *at) {
    return (Str){at, (size_t)(reader->text.end - at)};
}

static bool grow_stack(JsonReader *reader) {
    size_t count = (size_t)(reader->top - reader->stack), size = count * sizeof(Value);
    // The initial stack is the caller's local array, which must not be passed to arena_grow.
    bool is_first = count == FIRST_STACK;
    Value *stack = is_first ? ARENA_RAW(reader->arena, Value, count * 2)
                            : arena_grow(reader->arena, reader->stack, size, size * 2);
    if (!stack)
        return false;
    if (is_first)
        memcpy(stack, reader->stack, size);
    reader->stack = stack;
    reader->top = stack + count;
    reader->stack_end = stack + count * 2;
    return true;
}

static inline const char *push(JsonReader *reader, Value value, const char *after) {
    if (!value_exists(value) || !(LIKELY(reader->top < reader->stack_end) || grow_stack(reader)))
        return NULL;
    *reader->top++ = value;
    return after;
}

// ---- Strings ----

static bool parse_unicode_escape(Str text, uint64_t *unit) {
    return text.len >= 6 && text.ptr[0] == '\\' && text.ptr[1] == 'u' &&
           number_parse_uint(str_slice(text, 2, 6), 16, unit);
}

// Gives the length of the escape that `text` starts with, or 0 if it is invalid.
static size_t add_escape(Buf *out, Str text) {
    static const char meanings[128] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    size_t letter = text.len > 1 ? (unsigned char)text.ptr[1] : 0;
    if (letter < sizeof meanings && meanings[letter]) {
        buf_add_char(out, meanings[letter]);
        return 2;
    }
    uint64_t unit, low;
    if (!parse_unicode_escape(text, &unit))
        return 0;
    bool is_pair = (unit & 0xFC00) == 0xD800 && parse_unicode_escape(str_skip(text, 6), &low) &&
                   (low & 0xFC00) == 0xDC00;
    utf8_add(out, (uint32_t)(is_pair ? 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF)) : unit));
    return is_pair ? 12 : 6;
}

// The slow path, for a string with escapes or non-ASCII bytes, which is copied instead of borrowed.
static const char *read_escaped_string(JsonReader *reader, const char *at, const char *stop) {
    Buf out = buf_in(reader->arena);
    for (;; stop = scan_to_stop(&reader->text, at)) {
        buf_add(&out, (Str){at, (size_t)(stop - at)});
        if (stop == reader->text.end)
            return fail(reader, stop, "a string is not closed");
        if (*stop == '"')
            return out.failed ? NULL : push(reader, value_string(buf_str(&out)), stop + 1);
        if ((unsigned char)*stop < ' ')
            return fail(reader, stop, "a string holds a line break or another control character");
        size_t used = 0;
        if (*stop != '\\')
            utf8_add(&out, utf8_next(remaining(reader, stop), &used));
        else if ((used = add_escape(&out, remaining(reader, stop))) == 0)
            return fail(reader, stop, "a string holds an invalid escape");
        at = stop + used;
    }
}

// `at` is past the opening quote.
static ALWAYS_INLINE const char *read_string(JsonReader *reader, const char *at) {
    const char *stop = scan_to_stop(&reader->text, at);
    if (LIKELY(stop < reader->text.end && *stop == '"'))
        return push(reader, value_string((Str){at, (size_t)(stop - at)}), stop + 1);
    return read_escaped_string(reader, at, stop);
}

// ---- Numbers and words ----

static bool take_digits(const JsonReader *reader, const char **at) {
    const char *start = *at;
    while (*at < reader->text.end && char_is_digit(**at))
        ++*at;
    return *at > start;
}

static Value double_with_text(JsonReader *reader, Str text) {
    DoubleWithText *with_text = ARENA_RAW(reader->arena, DoubleWithText, 1);
    if (!with_text)
        return NO_VALUE;
    with_text->text = text.ptr;
    if (!number_parse_double(text, &with_text->number))
        with_text->number = text.ptr[0] == '-' ? -INFINITY : INFINITY;
    return (Value){.kind = VALUE_DOUBLE, .len = (uint32_t)text.len, .double_with_text = with_text};
}

static const char *read_number(JsonReader *reader, const char *start) {
    const char *at = start;
    take_here(reader, &at, '-');
    bool ok = take_here(reader, &at, '0') || take_digits(reader, &at);
    if (ok && take_here(reader, &at, '.'))
        ok = take_digits(reader, &at);
    if (ok && (take_here(reader, &at, 'e') || take_here(reader, &at, 'E'))) {
        if (!take_here(reader, &at, '+'))
            take_here(reader, &at, '-');
        ok = take_digits(reader, &at);
    }
    if (!ok)
        return fail(reader, at, at == start ? "expected a value" : "expected a digit");
    Str text = {start, (size_t)(at - start)};
    int64_t integer;
    bool is_integer = number_parse_int(text, 10, &integer);
    return push(reader, is_integer ? value_int(integer) : double_with_text(reader, text), at);
}

static const char *read_word_or_number(JsonReader *reader, const char *at) {
    Str rest = remaining(reader, at);
    if (str_take_prefix(&rest, STR("true")))
        return push(reader, value_bool(true), rest.ptr);
    if (str_take_prefix(&rest, STR("false")))
        return push(reader, value_bool(false), rest.ptr);
    if (str_take_prefix(&rest, STR("null")))
        return push(reader, value_null(), rest.ptr);
    return read_number(reader, at);
}

// ---- Containers ----

static const char *read_list(JsonReader *reader, const char *at);
static const char *read_map(JsonReader *reader, const char *at);

static ALWAYS_INLINE const char *read_value(JsonReader *reader, const char *at) {
    if (take(reader, &at, '"'))
        return read_string(reader, at);
    if (at == reader->text.end || (*at != '{' && *at != '['))
        return read_word_or_number(reader, at);
    if (reader->levels_left == 0)
        return fail(reader, at,
                    reader->is_strict ? "nested more than 256 levels deep"
                                      : "nested more than 10000 levels deep");
    if (*at++ == '{')
        return take(reader, &at, '}') ? push(reader, value_empty_map(), at) : read_map(reader, at);
    return take(reader, &at, ']') ? push(reader, value_list(NULL, 0), at) : read_list(reader, at);
}

static const char *read_list(JsonReader *reader, const char *at) {
    size_t count = 0;
    reader->levels_left--;
    do {
        if (!(at = read_value(reader, at)))
            return NULL;
        count++;
    } while (take(reader, &at, ','));
    if (!take_here(reader, &at, ']'))
        return fail(reader, at, "expected ',' or ']'");
    reader->levels_left++;
    reader->top -= count;
    return push(reader, value_list_copy(reader->arena, reader->top, count), at);
}

// `map` has the keys of `written` in order, without their repetitions.
static const char *fail_on_repeated_key(JsonReader *reader, const char *at, Value map,
                                        const Member *written) {
    size_t i = 0;
    while (i < map.len && value_equal(map.members[i].key, written[i].key))
        i++;
    Str key = utf8_quoted(reader->arena, str_slice(value_str(written[i].key), 0, MAX_QUOTED_KEY));
    Str problem =
        str_format(reader->arena, "the key %.*s is repeated in the object that ends", STR_ARG(key));
    return reader->arena->exhausted ? NULL : fail(reader, at, problem.ptr);
}

static const char *read_map(JsonReader *reader, const char *at) {
    size_t count = 0;
    reader->levels_left--;
    do {
        if (!take(reader, &at, '"'))
            return fail(reader, at, "expected a key in double quotes");
        if (!(at = read_string(reader, at)))
            return NULL;
        if (!take(reader, &at, ':'))
            return fail(reader, at, "expected ':'");
        if (!(at = read_value(reader, at)))
            return NULL;
        count++;
    } while (take(reader, &at, ','));
    if (!take_here(reader, &at, '}'))
        return fail(reader, at, "expected ',' or '}'");
    reader->levels_left++;
    reader->top -= 2 * count;
    Value map = value_map(reader->arena, (const Member *)reader->top, count);
    if (reader->is_strict && value_exists(map) && map.len < count)
        return fail_on_repeated_key(reader, at - 1, map, (const Member *)reader->top);
    return push(reader, map, at);
}

static bool parse_next(Arena *arena, const Source *source, bool is_strict, size_t *at, Value *out,
                       Diag *diag) {
    if (source->text.len > UINT32_MAX)
        return diag_fail(diag, NO_SPAN, "JSON of 4 GiB or more cannot be read");
    Value stack[FIRST_STACK];
    const char *start = str_chars(source->text);
    JsonReader reader = {.arena = arena,
                         .text = scan_begin(source->text),
                         .stack = stack,
                         .top = stack,
                         .stack_end = stack + FIRST_STACK,
                         .levels_left = is_strict ? JSON_STRICT_MAX_DEPTH : VALUE_MAX_DEPTH,
                         .is_strict = is_strict};
    const char *after = read_value(&reader, start + *at);
    if (after) {
        *at = (size_t)(skip_space(&reader, after) - start);
        *out = reader.stack[0];
        return true;
    }
    if (!reader.problem)
        return diag_no_memory(diag);
    Span span = {source, (size_t)(reader.problem_at - start), 1};
    return diag_fail(diag, span, "invalid JSON: %s%s", reader.problem,
                     reader.problem_at == reader.text.end ? ", but the text ends" : "");
}

static bool parse_whole(Arena *arena, const Source *source, bool is_strict, Value *out,
                        Diag *diag) {
    size_t at = 0;
    if (!parse_next(arena, source, is_strict, &at, out, diag))
        return false;
    if (at < source->text.len)
        return diag_fail(diag, ((Span){source, at, 1}), "invalid JSON: text follows the value");
    return true;
}

static bool parse_text(Arena *arena, Str text, bool is_strict, Value *out, Diag *diag) {
    Source source = {.text = text};
    if (parse_whole(arena, &source, is_strict, out, diag))
        return true;
    if (diag->span.source)
        diag_set(diag, NO_SPAN, "%s at byte %zu", diag->message, diag->span.start);
    return false;
}

bool json_parse_next(Arena *arena, const Source *source, size_t *at, Value *out, Diag *diag) {
    return parse_next(arena, source, false, at, out, diag);
}

bool json_parse(Arena *arena, const Source *source, Value *out, Diag *diag) {
    return parse_whole(arena, source, false, out, diag);
}

bool json_parse_text(Arena *arena, Str text, Value *out, Diag *diag) {
    return parse_text(arena, text, false, out, diag);
}

bool json_parse_strict(Arena *arena, Str text, Value *out, Diag *diag) {
    return parse_text(arena, text, true, out, diag);
}

#include "cel/lib/regex/syntax.h"

#include "base/utf8.h"
#include "cel/lib/regex/classes.h"

#define MAX_REPEAT 1000 // also for the product of nested counts
#define MAX_NESTING 1000
#define MAX_CODE_POINT 0x10FFFF

// RE2 bounds a compiled pattern, but not the tree that it parses first. These keep that tree to
// tens of megabytes: a Unicode class takes as much room as hundreds of other terms.
#define MAX_PATTERN_BYTES (256 * KIB)
#define MAX_UNICODE_CLASSES 512

#define BAD_RANGE "invalid character class range"
#define BAD_COUNT "invalid repeat count"

// Go's error messages quote the pattern from the start of a term to the reader's position.
typedef struct {
    Str pattern;
    size_t at;
    Buf out;
    RegexSyntax *result;
    bool no_named_classes; // no ":]" is left, so there is no need to look for one again
} RegexReader;

static Str describe(Arena *arena, const char *problem, Str part) {
    Buf text = buf_in(arena);
    buf_printf(&text, "error parsing regexp: %s: `", problem);
    buf_add(&text, part);
    buf_add_char(&text, '`');
    return buf_str(&text);
}

Str regex_too_large(Arena *arena, Str pattern) {
    return describe(arena, "expression too large", pattern);
}

static bool fail(RegexReader *reader, const char *problem, size_t from, size_t to) {
    reader->result->error =
        describe(reader->out.arena, problem, str_slice(reader->pattern, from, to));
    return false;
}

static Str rest(const RegexReader *reader) {
    return str_skip(reader->pattern, reader->at);
}

// The byte `ahead` bytes on, or -1 past the end of the pattern.
static int peek(const RegexReader *reader, size_t ahead) {
    return ahead < rest(reader).len ? (unsigned char)rest(reader).ptr[ahead] : -1;
}

static bool take(RegexReader *reader, const char *text) {
    bool found = str_has_prefix(rest(reader), str_from(text));
    reader->at += found ? strlen(text) : 0;
    return found;
}

static int take_char(RegexReader *reader) {
    return peek(reader, 0) < 0 ? -1 : (int)utf8_next(reader->pattern, &reader->at);
}

static bool is_one_of(int c, const char *set) {
    return c > 0 && c < 0x80 && strchr(set, c);
}

static void copy_from(RegexReader *reader, size_t start) {
    buf_add(&reader->out, str_slice(reader->pattern, start, reader->at));
}

static void add_literal(RegexReader *reader, int c) {
    if (char_is_alpha(c) || char_is_digit(c))
        buf_add_char(&reader->out, (char)c);
    else
        buf_printf(&reader->out, "\\x{%x}", (unsigned)c);
}

// Reads what follows "\x". Returns the code point, or -1 if it is malformed.
static int read_hex(RegexReader *reader) {
    if (!take(reader, "{")) {
        int high = char_hex_value(take_char(reader)), low = char_hex_value(take_char(reader));
        return high < 0 || low < 0 ? -1 : high * 16 + low;
    }
    int number = -1;
    while (!take(reader, "}")) {
        int digit = char_hex_value(take_char(reader));
        number = (number < 0 ? 0 : number * 16) + digit;
        if (digit < 0 || number > MAX_CODE_POINT)
            return -1;
    }
    return number;
}

// Reads what follows a backslash. Returns the code point, or -1 if the escape is not a single
// character.
static int read_escape(RegexReader *reader) {
    static const char letters[] = "afnrtv", controls[] = "\a\f\n\r\t\v", octal[] = "01234567";
    int c = take_char(reader);
    if (c == 'x')
        return read_hex(reader);
    if (is_one_of(c, letters))
        return controls[strchr(letters, c) - letters];
    // A single digit other than 0 would be a back reference.
    if (c == '0' || (is_one_of(c, octal) && is_one_of(peek(reader, 0), octal))) {
        int number = c - '0';
        for (int i = 0; i < 2 && is_one_of(peek(reader, 0), octal); i++)
            number = number * 8 + take_char(reader) - '0';
        return number;
    }
    return c < 0x80 && !char_is_alpha(c) && !char_is_digit(c) ? c : -1;
}

// Reads one character, plain or escaped. The reader must not be at the end of the pattern.
static bool read_literal(RegexReader *reader, int *out) {
    size_t start = reader->at;
    *out = take_char(reader);
    if (*out == '\\' && peek(reader, 0) < 0)
        return fail(reader, "trailing backslash at end of expression", 0, 0);
    if (*out == '\\')
        *out = read_escape(reader);
    add_literal(reader, *out);
    return *out >= 0 || fail(reader, "invalid escape sequence", start, reader->at);
}

static bool read_unicode_class(RegexReader *reader, bool in_brackets) {
    size_t start = reader->at, name_start = start + 2;
    bool negated = peek(reader, 1) == 'P';
    reader->at = name_start;
    Str name, after;
    if (take(reader, "{")) {
        if (!str_cut(rest(reader), '}', &name, &after))
            return fail(reader, BAD_RANGE, start, SIZE_MAX);
        reader->at += name.len + 1;
    } else {
        take_char(reader);
        name = str_slice(reader->pattern, name_start, reader->at);
    }
    negated ^= str_take_prefix(&name, STR("^"));
    if (++reader->result->unicode_classes > MAX_UNICODE_CLASSES)
        return fail(reader, "expression too large", 0, SIZE_MAX);
    return regex_add_unicode_class(&reader->out, name, negated, in_brackets) ||
           fail(reader, BAD_RANGE, start, reader->at);
}

static bool at_escape(const RegexReader *reader, const char *letters) {
    return peek(reader, 0) == '\\' && is_one_of(peek(reader, 1), letters);
}

static bool copy_escape(RegexReader *reader) {
    reader->at += 2;
    copy_from(reader, reader->at - 2);
    return true;
}

// The length of the "[:name:]" at the reader's position, or 0 if there is none.
static size_t named_class_length(RegexReader *reader) {
    if (reader->no_named_classes || !str_has_prefix(rest(reader), STR("[:")))
        return 0;
    size_t name_len = str_find(str_skip(rest(reader), 2), STR(":]"));
    reader->no_named_classes = name_len == STR_NPOS;
    return reader->no_named_classes ? 0 : name_len + 4;
}

static bool read_class_item(RegexReader *reader) {
    size_t start = reader->at, named = named_class_length(reader);
    if (named > 0) {
        reader->at += named;
        copy_from(reader, start);
        Str name = str_slice(reader->pattern, start + 2, reader->at - 2);
        str_take_prefix(&name, STR("^"));
        return regex_is_posix_class(name) || fail(reader, BAD_RANGE, start, reader->at);
    }
    if (at_escape(reader, "pP"))
        return read_unicode_class(reader, true);
    if (at_escape(reader, "dDsSwW"))
        return copy_escape(reader);
    int low, high;
    if (!read_literal(reader, &low))
        return false;
    if (peek(reader, 1) < 0 || peek(reader, 1) == ']' || !take(reader, "-"))
        return true;
    buf_add_char(&reader->out, '-');
    return read_literal(reader, &high) &&
           (low <= high || fail(reader, BAD_RANGE, start, reader->at));
}

static bool read_class(RegexReader *reader) {
    size_t start = reader->at++;
    take(reader, "^");
    copy_from(reader, start);
    do {
        if (peek(reader, 0) < 0)
            return fail(reader, "missing closing ]", start, SIZE_MAX);
        if (!read_class_item(reader))
            return false;
    } while (!take(reader, "]"));
    buf_add_char(&reader->out, ']');
    return true;
}

// Reads a number with no leading zeros. A number above MAX_REPEAT is not exact, but stays above
// MAX_REPEAT.
static bool read_count(RegexReader *reader, int *out) {
    if (!char_is_digit(peek(reader, 0)) ||
        (peek(reader, 0) == '0' && char_is_digit(peek(reader, 1))))
        return false;
    for (*out = 0; char_is_digit(peek(reader, 0)); reader->at++)
        if (*out <= MAX_REPEAT)
            *out = *out * 10 + peek(reader, 0) - '0';
    return true;
}

// *most is -1 for no limit. A brace that starts no well-formed count is an ordinary character.
static bool take_repeat(RegexReader *reader, int *least, int *most) {
    *least = 0;
    *most = -1;
    if (take(reader, "*") || take(reader, "+") || take(reader, "?"))
        return true;
    size_t start = reader->at;
    if (take(reader, "{") && read_count(reader, least)) {
        if (take(reader, ","))
            read_count(reader, most);
        else
            *most = *least;
        if (take(reader, "}"))
            return true;
    }
    reader->at = start;
    return false;
}

// What a repetition operator needs to know about the terms before it in the same group. A term's
// weight is the largest product of the nested repeat counts in it.
typedef struct {
    int weight;         // the largest weight of all terms but the last
    int last_weight;    // 0 if there is nothing to repeat
    size_t last_repeat; // where the repeat just before starts, or STR_NPOS
} Sequence;

static bool add_term(Sequence *sequence, int weight) {
    if (sequence->last_weight > sequence->weight)
        sequence->weight = sequence->last_weight;
    sequence->last_weight = weight;
    return true;
}

static bool apply_repeat(RegexReader *reader, Sequence *sequence, size_t start, int least,
                         int most) {
    if (least > MAX_REPEAT || most > MAX_REPEAT || (most >= 0 && least > most))
        return fail(reader, BAD_COUNT, start, reader->at);
    take(reader, "?");
    if (sequence->last_repeat != STR_NPOS)
        return fail(reader, "invalid nested repetition operator", sequence->last_repeat,
                    reader->at);
    if (sequence->last_weight == 0)
        return fail(reader, "missing argument to repetition operator", start, reader->at);
    int count = most >= 0 ? most : least > 0 ? least : 1;
    sequence->last_weight = count > 0 ? sequence->last_weight * count : 1;
    sequence->last_repeat = start;
    reader->result->repetitions += count > 1 ? (size_t)count : 0;
    copy_from(reader, start);
    return sequence->last_weight <= MAX_REPEAT || fail(reader, BAD_COUNT, start, reader->at);
}

// No function refers to a group by its name, so the name is only checked.
static bool read_group_name(RegexReader *reader, size_t start) {
    Str name, after;
    if (!str_cut(rest(reader), '>', &name, &after))
        return fail(reader, "invalid named capture", start, SIZE_MAX);
    reader->at += name.len + 1;
    bool valid = name.len > 0;
    for (size_t i = 0; i < name.len; i++)
        valid &= char_is_alpha(name.ptr[i]) || char_is_digit(name.ptr[i]) || name.ptr[i] == '_';
    buf_add_char(&reader->out, '(');
    return valid || fail(reader, "invalid named capture", start, reader->at);
}

static size_t skip_flags(RegexReader *reader) {
    size_t start = reader->at;
    while (is_one_of(peek(reader, 0), "imsU"))
        reader->at++;
    return reader->at - start;
}

// Reads the opening of a group, or all of a setting of flags such as (?i).
static bool read_opening(RegexReader *reader, bool *opens) {
    size_t start = reader->at++;
    *opens = true;
    if ((peek(reader, 3) >= 0 && take(reader, "?P<")) ||
        (peek(reader, 2) >= 0 && take(reader, "?<")))
        return read_group_name(reader, start);
    if (take(reader, "?")) {
        skip_flags(reader);
        bool complete = !take(reader, "-") || skip_flags(reader) > 0;
        int end = take_char(reader);
        if (!complete || !is_one_of(end, ":)"))
            return fail(reader, "invalid or unsupported Perl syntax", start, reader->at);
        *opens = end == ':';
    }
    copy_from(reader, start);
    return true;
}

static bool read_sequence(RegexReader *reader, unsigned depth, int *weight);

static bool read_group(RegexReader *reader, Sequence *sequence, unsigned depth) {
    bool opens;
    int weight;
    if (!read_opening(reader, &opens))
        return false;
    if (!opens)
        return true;
    if (depth + 1 >= MAX_NESTING)
        return fail(reader, "expression nests too deeply", 0, SIZE_MAX);
    if (!read_sequence(reader, depth + 1, &weight))
        return false;
    if (!take(reader, ")"))
        return fail(reader, "missing closing )", 0, SIZE_MAX);
    buf_add_char(&reader->out, ')');
    return add_term(sequence, weight);
}

static bool read_term(RegexReader *reader, Sequence *sequence, unsigned depth) {
    int c = peek(reader, 0);
    if (c == '(')
        return read_group(reader, sequence, depth);
    if (take(reader, "\\Q")) {
        // An empty quotation still separates two repetition operators, so keep one in the output.
        buf_add_cstr(&reader->out, "\\Q\\E");
        while (peek(reader, 0) >= 0 && !take(reader, "\\E")) {
            add_literal(reader, take_char(reader));
            add_term(sequence, 1);
        }
        return true;
    }
    add_term(sequence, c != '|');
    if (is_one_of(c, "|^$.")) {
        copy_from(reader, reader->at++);
        return true;
    }
    if (c == '[')
        return read_class(reader);
    if (at_escape(reader, "pP"))
        return read_unicode_class(reader, false);
    reader->result->has_non_boundary |= at_escape(reader, "B");
    return at_escape(reader, "AzbBdDsSwW") ? copy_escape(reader) : read_literal(reader, &c);
}

// Reads to the end of the pattern or of the group.
static bool read_sequence(RegexReader *reader, unsigned depth, int *weight) {
    Sequence sequence = {.weight = 1, .last_repeat = STR_NPOS};
    while (peek(reader, 0) >= 0 && peek(reader, 0) != ')') {
        size_t start = reader->at;
        int least, most;
        if (take_repeat(reader, &least, &most)) {
            if (!apply_repeat(reader, &sequence, start, least, most))
                return false;
        } else {
            sequence.last_repeat = STR_NPOS;
            if (!read_term(reader, &sequence, depth))
                return false;
        }
    }
    add_term(&sequence, 0);
    *weight = sequence.weight;
    return true;
}

static size_t first_bad_byte(Str s) {
    for (size_t at = 0; at < s.len;) {
        size_t start = at;
        if (utf8_next(s, &at) == UTF8_REPLACEMENT && at == start + 1)
            return start;
    }
    return STR_NPOS;
}

bool regex_translate(Arena *arena, Str pattern, RegexSyntax *out) {
    *out = (RegexSyntax){0};
    RegexReader reader = {.pattern = pattern, .out = buf_in(arena), .result = out};
    if (pattern.len > MAX_PATTERN_BYTES)
        return fail(&reader, "expression too large", 0, SIZE_MAX);
    if (!utf8_valid(pattern))
        return fail(&reader, "invalid UTF-8", first_bad_byte(pattern), SIZE_MAX);
    int weight;
    if (!read_sequence(&reader, 0, &weight))
        return false;
    if (reader.at < pattern.len)
        return fail(&reader, "unexpected )", 0, SIZE_MAX);
    out->pattern = buf_str(&reader.out);
    return !reader.out.failed || fail(&reader, "expression too large", 0, SIZE_MAX);
}

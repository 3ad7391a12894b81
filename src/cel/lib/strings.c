// cel/lib/strings.c: cel-go's string extension, at the version that Kubernetes has.
// Positions count code points.
#include "base/utf8.h"
#include "cel/lib/costs.h"
#include "cel/lib/format.h"
#include "cel/libraries.h"
#include "cel/origin.h"
#include "data/build.h"

#include <inttypes.h>

// For a substring up to this length, comparing at every position is cheaper than reversing both
// strings to search forwards.
#define SHORT_PART 16

static Value out_of_range(CelEval *eval, int64_t index) {
    return cel_error(eval, "index out of range: %" PRId64, index);
}

// The byte offset of code point number `index`, which may be the end of the string. STR_NPOS if the
// index is out of range.
static size_t offset_of(Str s, int64_t index) {
    if (index < 0)
        return STR_NPOS;
    size_t offset = utf8_offset(s, (size_t)index);
    return offset < s.len || (size_t)index == utf8_count(s) ? offset : STR_NPOS;
}

static Value position_of(Str s, size_t offset) {
    return value_int(offset == STR_NPOS ? -1 : (int64_t)utf8_count(str_slice(s, 0, offset)));
}

static Value char_at(CelEval *eval, const Value *args) {
    Str s = value_str(args[0]);
    size_t offset = offset_of(s, args[1].integer);
    if (offset == STR_NPOS)
        return out_of_range(eval, args[1].integer);
    s = str_skip(s, offset);
    return value_string(str_slice(s, 0, utf8_offset(s, 1)));
}

static Value index_of(CelEval *eval, const Value *args) {
    Str s = value_str(args[0]), part = value_str(args[1]);
    int64_t from = value_exists(args[2]) ? args[2].integer : 0;
    if (part.len == 0)
        return value_int(from);
    if (from < 0)
        return out_of_range(eval, from);
    size_t start = utf8_offset(s, (size_t)from);
    size_t found = str_find(str_skip(s, start), part);
    return position_of(s, found == STR_NPOS ? found : start + found);
}

static Str reversed(Arena *arena, Str s) {
    char *bytes = ARENA_RAW(arena, char, s.len);
    for (size_t i = 0; bytes && i < s.len; i++)
        bytes[i] = s.ptr[s.len - 1 - i];
    return bytes ? (Str){bytes, s.len} : STR("");
}

static size_t find_last(Arena *arena, Str s, Str part) {
    if (part.len > s.len)
        return STR_NPOS;
    if (part.len > SHORT_PART) {
        size_t found = str_find(reversed(arena, s), reversed(arena, part));
        return found == STR_NPOS ? found : s.len - part.len - found;
    }
    for (size_t end = s.len; end >= part.len; end--)
        if (str_eq(str_slice(s, end - part.len, end), part))
            return end - part.len;
    return STR_NPOS;
}

static Value last_index_of(CelEval *eval, const Value *args) {
    Str s = value_str(args[0]), part = value_str(args[1]);
    if (part.len == 0)
        return value_exists(args[2]) ? args[2] : position_of(s, s.len);
    if (value_exists(args[2])) {
        if (args[2].integer < 0)
            return out_of_range(eval, args[2].integer);
        size_t latest = utf8_offset(s, (size_t)args[2].integer);
        s = str_slice(s, 0, latest < s.len ? latest + part.len : 0);
    }
    return position_of(s, find_last(eval->arena, s, part));
}

// Flips the case of the letters in the range `first` to `last`. Does not copy a string that has no
// such letter.
static Value change_case(CelEval *eval, Str s, char first, char last) {
    char *copy = NULL;
    for (size_t i = 0; i < s.len; i++) {
        if (s.ptr[i] < first || s.ptr[i] > last)
            continue;
        if (!copy) {
            copy = ARENA_RAW(eval->arena, char, s.len);
            if (!copy)
                return cel_no_memory(eval);
            memcpy(copy, s.ptr, s.len);
        }
        copy[i] ^= 'a' - 'A';
    }
    return value_string(copy ? (Str){copy, s.len} : s);
}

static Value lower_ascii(CelEval *eval, const Value *args) {
    return change_case(eval, value_str(args[0]), 'A', 'Z');
}

static Value upper_ascii(CelEval *eval, const Value *args) {
    return change_case(eval, value_str(args[0]), 'a', 'z');
}

static Value trim(CelEval *eval, const Value *args) {
    (void)eval;
    return value_string(utf8_trim(value_str(args[0])));
}

// The limit that an optional count argument sets. An absent or negative count means no limit.
static uint64_t limit_of(Value count) {
    return value_exists(count) && count.integer >= 0 ? (uint64_t)count.integer : UINT64_MAX;
}

static Value replace(CelEval *eval, const Value *args) {
    Str rest = value_str(args[0]), old = value_str(args[1]);
    Buf out = buf_in(eval->arena);
    uint64_t done = 0;
    for (uint64_t limit = limit_of(args[3]); done < limit && !out.failed; done++) {
        size_t found = old.len ? str_find(rest, old) : utf8_offset(rest, done > 0);
        if (found == STR_NPOS || (done > 0 && rest.len == 0))
            break;
        buf_add(&out, str_slice(rest, 0, found));
        buf_add(&out, value_str(args[2]));
        rest = str_skip(rest, found + old.len);
    }
    if (done == 0)
        return args[0];
    buf_add(&out, rest);
    return value_string(buf_str(&out));
}

static Value split(CelEval *eval, const Value *args) {
    Str rest = value_str(args[0]), separator = value_str(args[1]);
    uint64_t limit = limit_of(args[2]);
    if (limit == 0 || rest.len + separator.len == 0)
        return cel_with_origin(value_list(NULL, 0), CEL_BUILT_STRINGS);
    ListBuilder parts = {.arena = eval->arena};
    while (parts.len + 1 < limit && !parts.failed) {
        size_t end = separator.len ? str_find(rest, separator) : utf8_offset(rest, 1);
        if (end >= rest.len)
            break;
        list_add(&parts, value_string(str_slice(rest, 0, end)));
        rest = str_skip(rest, end + separator.len);
    }
    list_add(&parts, value_string(rest));
    return cel_with_origin(list_finish(&parts), CEL_BUILT_STRINGS);
}

static Value substring(CelEval *eval, const Value *args) {
    Str s = value_str(args[0]);
    bool has_end = value_exists(args[2]);
    if (has_end && args[1].integer > args[2].integer)
        return cel_error(eval, "invalid substring range. start: %" PRId64 ", end: %" PRId64,
                         args[1].integer, args[2].integer);
    size_t start = offset_of(s, args[1].integer);
    size_t end = has_end ? offset_of(s, args[2].integer) : s.len;
    if (start == STR_NPOS || end == STR_NPOS)
        return out_of_range(eval, args[start == STR_NPOS ? 1 : 2].integer);
    return value_string(str_slice(s, start, end));
}

static Value join(CelEval *eval, const Value *args) {
    Buf out = buf_in(eval->arena);
    for (size_t i = 0; i < args[0].len; i++) {
        Value item = args[0].items[i];
        if (item.kind != VALUE_STRING) {
            Str text = cel_go_text(eval->arena, item);
            return cel_error(eval, "join: invalid input: %.*s", STR_ARG(text));
        }
        if (i > 0)
            buf_add(&out, value_str(args[1]));
        buf_add(&out, value_str(item));
    }
    return value_string(buf_str(&out));
}

// The cost depends on the size of the result. An error has size 1.
static uint64_t join_cost(const Value *args, size_t count) {
    if (args[0].kind != VALUE_LIST || (count > 1 && args[1].kind != VALUE_STRING))
        return 1;
    uint64_t size = 0, separator = count > 1 && args[0].len > 1 ? cel_cost_size(args[1]) : 0;
    for (size_t i = 0; i < args[0].len; i++) {
        if (args[0].items[i].kind != VALUE_STRING)
            return 1;
        size += cel_cost_size(args[0].items[i]) + (i > 0 ? separator : 0);
    }
    return cel_cost_scale(2 * size, CEL_SCAN_FACTOR);
}

static Value quote(CelEval *eval, const Value *args) {
    Str s = value_str(args[0]), special = STR("\a\b\f\n\r\t\v\\\"");
    Buf out = buf_in(eval->arena);
    buf_add_char(&out, '"');
    for (size_t at = 0; at < s.len;) {
        size_t escape = str_find_char(special, s.ptr[at]);
        uint32_t code_point = utf8_next(s, &at);
        if (escape == STR_NPOS)
            utf8_add(&out, code_point);
        else
            buf_printf(&out, "\\%c", "abfnrtv\\\""[escape]);
    }
    buf_add_char(&out, '"');
    return value_string(buf_str(&out));
}

// clang-format off
static const CelOverload overloads[] = {
    {"charAt", CEL_METHOD, {CEL_STRING, CEL_INT}, CEL_STRING, char_at,
     .doc = "The code point at a position, or `''` at the very end.",
     .example = "'nginx'.charAt(1) == 'g'"},
    {"indexOf", CEL_METHOD, {CEL_STRING, CEL_STRING}, CEL_INT, index_of, cel_cost_traverse,
     .doc = "The position of the first occurrence of a substring, or -1. The optional second "
            "argument is where the search starts.",
     .example = "'a/b/c'.indexOf('/', 2) == 3"},
    {"indexOf", CEL_METHOD, {CEL_STRING, CEL_STRING, CEL_INT}, CEL_INT, index_of,
     cel_cost_traverse},
    {"lastIndexOf", CEL_METHOD, {CEL_STRING, CEL_STRING}, CEL_INT, last_index_of,
     cel_cost_traverse,
     .doc = "The position of the last occurrence of a substring, or -1. The optional second "
            "argument is the latest position to consider.",
     .example = "'a/b/c'.lastIndexOf('/') == 3"},
    {"lastIndexOf", CEL_METHOD, {CEL_STRING, CEL_STRING, CEL_INT}, CEL_INT, last_index_of,
     cel_cost_traverse},
    {"lowerAscii", CEL_METHOD, {CEL_STRING}, CEL_STRING, lower_ascii, cel_cost_scan,
     .doc = "The string with A to Z converted to lower case.",
     .example = "'IfNotPresent'.lowerAscii() == 'ifnotpresent'"},
    {"upperAscii", CEL_METHOD, {CEL_STRING}, CEL_STRING, upper_ascii, cel_cost_scan,
     .doc = "The string with a to z converted to upper case.",
     .example = "'net_raw'.upperAscii() == 'NET_RAW'"},
    {"trim", CEL_METHOD, {CEL_STRING}, CEL_STRING, trim, cel_cost_scan,
     .doc = "The string without leading and trailing white space.",
     .example = "' web\\n'.trim() == 'web'"},
    {"replace", CEL_METHOD, {CEL_STRING, CEL_STRING, CEL_STRING}, CEL_STRING, replace,
     cel_cost_scan_twice,
     .doc = "Replaces every occurrence of a substring. The optional third argument limits the "
            "number of replacements.",
     .example = "'a.b.c'.replace('.', '-', 1) == 'a-b.c'"},
    {"replace", CEL_METHOD, {CEL_STRING, CEL_STRING, CEL_STRING, CEL_INT}, CEL_STRING, replace,
     cel_cost_scan_twice},
    {"split", CEL_METHOD, {CEL_STRING, CEL_STRING}, CEL_LIST(CEL_STRING), split,
     cel_cost_scan_twice,
     .doc = "Splits the string at a separator. The optional second argument limits the number of "
            "parts, and the last part then holds the rest.",
     .example = "'a=b=c'.split('=', 2) == ['a', 'b=c']"},
    {"split", CEL_METHOD, {CEL_STRING, CEL_STRING, CEL_INT}, CEL_LIST(CEL_STRING), split,
     cel_cost_scan_twice},
    {"substring", CEL_METHOD, {CEL_STRING, CEL_INT}, CEL_STRING, substring, cel_cost_scan,
     .doc = "The substring from a position to the end, or up to, but not including, a second "
            "position.",
     .example = "'kube-system'.substring(0, 4) == 'kube'"},
    {"substring", CEL_METHOD, {CEL_STRING, CEL_INT, CEL_INT}, CEL_STRING, substring,
     cel_cost_scan},
    {"join", CEL_METHOD, {CEL_LIST(CEL_STRING)}, CEL_STRING, join, join_cost,
     .doc = "Concatenates the strings, optionally with a separator.",
     .example = "['web', 'db'].join(', ') == 'web, db'"},
    {"join", CEL_METHOD, {CEL_LIST(CEL_STRING), CEL_STRING}, CEL_STRING, join, join_cost},
    {"format", CEL_METHOD, {CEL_STRING, CEL_LIST(CEL_DYN)}, CEL_STRING, cel_format,
     cel_cost_scan, .since = 29, .check = cel_format_check,
     .doc = "Fills in `%s` (any plain value), `%d`, `%o`, `%b`, `%x` and `%X` (integers; "
            "`%x` also strings and bytes), `%f`, `%.2f` and `%e` (doubles), and `%%`. "
            "`%f` separates thousands with commas.",
     .example = "'%s needs %d replicas'.format(['web', 3]) == 'web needs 3 replicas'"},
    {"strings.quote", CEL_GLOBAL, {CEL_STRING}, CEL_STRING, quote, cel_cost_scan, .since = 29,
     .doc = "The string in double quotes, with quotes, backslashes and line breaks escaped.",
     .example = "strings.quote('a\\nb') == r'\"a\\nb\"'"},
};
// clang-format on

const CelLibrary cel_strings_library = {
    .title = "Strings",
    .intro = "Positions count code points, from 0.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};

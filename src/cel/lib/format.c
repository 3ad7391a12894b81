#include "cel/lib/format.h"

#include "base/number.h"
#include "base/utf8.h"
#include "cel/lib/go_numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_PRECISION 6
// Above roughly this precision, the API server writes an error marker in place of the number.
#define MAX_PRECISION 10000000

#define BAD_CLAUSE "could not parse formatting clause: "
#define BAD_PRECISION BAD_CLAUSE "error while parsing precision: "
#define BAD_VALUE "error during formatting: "

#define KIND(name) (1u << CEL_KIND_##name)
#define INTEGERS (KIND(INT) | KIND(UINT))
#define PLAIN_VALUES                                                                               \
    (INTEGERS | KIND(NULL) | KIND(BOOL) | KIND(DOUBLE) | KIND(STRING) | KIND(BYTES) |              \
     KIND(DURATION) | KIND(TIMESTAMP) | KIND(LIST) | KIND(MAP) | KIND(TYPE))

typedef struct {
    const char *letters;
    unsigned kinds;
    const char *type_error;
} FormatVerb;

// %f and %e accept strings so that they can format "NaN", "Infinity" and "-Infinity".
static const FormatVerb verbs[] = {
    {"s", PLAIN_VALUES,
     "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, "
     "types, durations, and timestamps"},
    {"d", INTEGERS, "decimal clause can only be used on integers"},
    {"f", KIND(DOUBLE) | KIND(STRING), "fixed-point clause can only be used on doubles"},
    {"e", KIND(DOUBLE) | KIND(STRING), "scientific clause can only be used on doubles"},
    {"b", INTEGERS | KIND(BOOL), "only integers and bools can be formatted as binary"},
    {"o", INTEGERS, "octal clause can only be used on integers"},
    {"xX", INTEGERS | KIND(STRING) | KIND(BYTES),
     "only integers, byte buffers, and strings can be formatted as hex"},
};

typedef struct {
    const FormatVerb *verb;
    char letter;
    int64_t precision;
} Clause;

// Functions that return false have left the reason in `error`.
typedef struct {
    CelEval *eval;
    Buf out;
    Value error;
} Formatter;

#define fail(formatter, ...) ((formatter)->error = cel_error((formatter)->eval, __VA_ARGS__), false)

static bool takes(unsigned kinds, const CelType *type) {
    return kinds >> type->kind & 1;
}

static bool fail_type(Formatter *formatter, const FormatVerb *verb, const CelType *type) {
    return fail(formatter, BAD_VALUE "%s, was given %s", verb->type_error, type->name);
}

// Copies text up to the next clause, and moves past its percent sign. Returns false if there are no
// more clauses.
static bool next_clause(Formatter *formatter, Str *rest) {
    for (;;) {
        Str text;
        bool found = str_cut(*rest, '%', &text, rest);
        buf_add(&formatter->out, text);
        if (!found || !str_take_prefix(rest, STR("%")))
            return found;
        buf_add_char(&formatter->out, '%');
    }
}

static bool read_precision(Formatter *formatter, Str *rest, int64_t *out) {
    Str digits = str_take_digits(rest, SIZE_MAX);
    if (rest->len == 0)
        return fail(formatter, BAD_PRECISION "could not find end of precision specifier");
    Value number = cel_go_atoi(formatter->eval, digits);
    if (cel_is_error(number))
        return fail(formatter, BAD_PRECISION "error while converting precision to integer: %.*s",
                    STR_ARG(cel_error_text(number)));
    *out = number.integer;
    return true;
}

static bool read_clause(Formatter *formatter, Str *rest, Clause *out) {
    if (rest->len == 0)
        return fail(formatter, "unexpected end of string");
    out->precision = DEFAULT_PRECISION;
    if (str_take_prefix(rest, STR(".")) && !read_precision(formatter, rest, &out->precision))
        return false;
    out->letter = rest->ptr[0];
    *rest = str_skip(*rest, 1);
    for (out->verb = verbs; out->verb < verbs + COUNT_OF(verbs); out->verb++)
        if (str_find_char(str_from(out->verb->letters), out->letter) != STR_NPOS)
            return true;
    Buf text = buf_in(formatter->eval->arena);
    buf_add_cstr(&text, BAD_CLAUSE "unrecognized formatting clause \"");
    utf8_add(&text, (unsigned char)out->letter);
    buf_add_char(&text, '"');
    formatter->error = cel_error_from(buf_str(&text));
    return false;
}

static void add_integer(Buf *out, Value number, unsigned base, const char *alphabet) {
    bool negative = number.kind == VALUE_INT && number.integer < 0;
    uint64_t size = negative ? 0 - number.uinteger : number.uinteger;
    char digits[65];
    size_t start = sizeof digits;
    do
        digits[--start] = alphabet[size % base];
    while (size /= base);
    if (negative)
        digits[--start] = '-';
    buf_add(out, (Str){digits + start, sizeof digits - start});
}

static void add_digits(Buf *out, char letter, Value value) {
    const char *alphabet = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    if (value.kind == VALUE_BOOL)
        buf_add_char(out, alphabet[value.boolean]);
    if (value.kind == VALUE_INT || value.kind == VALUE_UINT)
        add_integer(out, value,
                    letter == 'b'   ? 2
                    : letter == 'o' ? 8
                    : letter == 'd' ? 10
                                    : 16,
                    alphabet);
    Str bytes = value_str(value);
    for (size_t i = 0; i < bytes.len; i++) {
        buf_add_char(out, alphabet[(unsigned char)bytes.ptr[i] >> 4]);
        buf_add_char(out, alphabet[bytes.ptr[i] & 15]);
    }
}

static void add_fixed(Buf *out, double size, int64_t precision) {
    // The API server truncates the minimum number of decimals to 8 bits, and the maximum to 16.
    size_t fewest = (uint8_t)precision;
    int most = (int16_t)precision;
    Buf plain = buf_in(out->arena);
    if (most < 0)
        number_add_double_plain(&plain, size);
    else
        buf_printf(&plain, "%.*f", most, size);
    Str whole, fraction;
    str_cut(buf_str(&plain), '.', &whole, &fraction);
    for (size_t i = 0; i < whole.len; i++) {
        if (i > 0 && (whole.len - i) % 3 == 0)
            buf_add_char(out, ',');
        buf_add_char(out, whole.ptr[i]);
    }
    while (fraction.len > fewest && str_take_suffix(&fraction, STR("0")))
        continue;
    if (fraction.len + fewest > 0)
        buf_add_char(out, '.');
    buf_add(out, fraction);
    buf_add_repeat(out, '0', fewest - size_min(fewest, fraction.len));
}

static void add_scientific(Buf *out, double size) {
    static const char *const raised[] = {"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
    char plain[32];
    snprintf(plain, sizeof plain, "%e", size);
    Str digits, exponent;
    str_cut(str_from(plain), 'e', &digits, &exponent);
    buf_add(out, digits);
    buf_add_cstr(out, exponent.ptr[0] == '-' ? "×10⁻" : "×10");
    for (size_t i = 1; i < exponent.len; i++)
        buf_add_cstr(out, raised[exponent.ptr[i] - '0']);
}

static bool add_double(Formatter *formatter, const Clause *clause, Value value) {
    double number = 0;
    Str name = value_str(value);
    if (value.kind == VALUE_DOUBLE)
        number = value_as_double(value);
    else if (!(str_is(name, "NaN") || str_is(name, "Infinity") || str_is(name, "-Infinity")) ||
             !number_parse_double(name, &number))
        return fail_type(formatter, clause->verb, CEL_STRING);
    if (clause->precision > MAX_PRECISION)
        return fail(formatter, BAD_VALUE "precision must be at most %d", MAX_PRECISION);

    Buf text = buf_in(formatter->eval->arena);
    if (number < 0)
        buf_add_char(&text, '-');
    if (!isfinite(number))
        buf_add_cstr(&text, isnan(number) ? "NaN" : "∞");
    else if (clause->letter == 'f')
        add_fixed(&text, fabs(number), clause->precision);
    else
        add_scientific(&text, fabs(number));
    // The API server treats the precision of %e as a width.
    size_t width = clause->letter == 'e' ? (size_t)clause->precision : 0;
    buf_add_repeat(&formatter->out, ' ', width - size_min(width, utf8_count(buf_str(&text))));
    buf_add(&formatter->out, buf_str(&text));
    return true;
}

static bool add_value(Formatter *formatter, Value value, bool nested);

static bool add_list(Formatter *formatter, Value list) {
    buf_add_char(&formatter->out, '[');
    for (size_t i = 0; i < list.len && !formatter->out.failed; i++) {
        if (i > 0)
            buf_add_cstr(&formatter->out, ", ");
        if (!add_value(formatter, list.items[i], true))
            return false;
    }
    buf_add_char(&formatter->out, ']');
    return true;
}

static bool add_map(Formatter *formatter, Value map) {
    Member *written = ARENA_RAW(formatter->eval->arena, Member, map.len);
    if (!written) {
        formatter->error = cel_no_memory(formatter->eval);
        return false;
    }
    for (size_t i = 0; i < map.len; i++) {
        const CelType *type = cel_type_of(map.members[i].key);
        if (!takes(INTEGERS | KIND(BOOL) | KIND(STRING), type))
            return fail(formatter, BAD_VALUE "no formatting function for map key of type %s",
                        type->name);
        Formatter key = {formatter->eval, buf_in(formatter->eval->arena)};
        add_value(&key, map.members[i].key, true);
        written[i] = (Member){value_string(buf_str(&key.out)), map.members[i].value};
    }
    qsort(written, map.len, sizeof *written, member_compare_keys);
    buf_add_char(&formatter->out, '{');
    for (size_t i = 0; i < map.len && !formatter->out.failed; i++) {
        buf_printf(&formatter->out, "%s%.*s:", i ? ", " : "", STR_ARG(value_str(written[i].key)));
        if (!add_value(formatter, written[i].value, true))
            return false;
    }
    buf_add_char(&formatter->out, '}');
    return true;
}

// Inside a list or a map, a scalar is written much as a CEL literal.
static void add_literal(Buf *out, Value value, Str text) {
    if (value.kind == VALUE_DOUBLE && isfinite(value_as_double(value))) {
        buf_printf(out, "%f", value_as_double(value));
    } else if (value.kind == VALUE_TIMESTAMP || value.kind == VALUE_DURATION) {
        buf_printf(out, "%s(\"%.*s\")", value.kind == VALUE_DURATION ? "duration" : "timestamp",
                   STR_ARG(text));
    } else if (value.kind == VALUE_STRING || value.kind == VALUE_BYTES ||
               value.kind == VALUE_DOUBLE) {
        buf_add_repeat(out, 'b', value.kind == VALUE_BYTES);
        utf8_add_quoted(out, text);
    } else {
        buf_add(out, text);
    }
}

static bool add_value(Formatter *formatter, Value value, bool nested) {
    if (value.kind == VALUE_LIST)
        return add_list(formatter, value);
    if (value.kind == VALUE_MAP)
        return add_map(formatter, value);
    const CelType *type = cel_type_of(value);
    if (!takes(PLAIN_VALUES, type))
        return fail(formatter, BAD_VALUE "no formatting function for %s", type->name);
    Value text = value.kind == VALUE_NULL   ? value_cstr("null")
                 : value.kind == VALUE_TYPE ? value_cstr(((const CelType *)value.ptr)->name)
                                            : cel_to_string(formatter->eval, value);
    if (cel_is_error(text))
        return fail(formatter, BAD_VALUE "could not convert argument \"%.*s\" to string",
                    STR_ARG(cel_error_text(text)));
    if (nested)
        add_literal(&formatter->out, value, value_str(text));
    else
        buf_add(&formatter->out, value_str(text));
    return true;
}

static bool add_clause(Formatter *formatter, const Clause *clause, Value value) {
    if (!takes(clause->verb->kinds, cel_type_of(value)))
        return fail_type(formatter, clause->verb, cel_type_of(value));
    if (clause->letter == 's')
        return add_value(formatter, value, false);
    if (clause->letter == 'f' || clause->letter == 'e')
        return add_double(formatter, clause, value);
    add_digits(&formatter->out, clause->letter, value);
    return true;
}

Value cel_format(CelEval *eval, const Value *args) {
    Formatter formatter = {eval, buf_in(eval->arena)};
    Str rest = value_str(args[0]);
    for (size_t index = 0; next_clause(&formatter, &rest); index++) {
        if (index >= args[1].len)
            return cel_error(eval, "index %zu out of range", index);
        Clause clause;
        if (!read_clause(&formatter, &rest, &clause) ||
            !add_clause(&formatter, &clause, args[1].items[index]))
            return formatter.error;
    }
    return value_string(buf_str(&formatter.out));
}

// The part of `item` whose type does not suit the verb, or NULL.
static const CelExpr *find_wrong_type(const FormatVerb *verb, const CelExpr *item) {
    if (!takes(verb->kinds | KIND(DYN), item->type))
        return item;
    bool has_parts = item->kind == CEL_EXPR_LIST || item->kind == CEL_EXPR_MAP;
    const CelExpr *wrong = NULL;
    for (size_t i = 0; has_parts && !wrong && i < item->arg_count; i++)
        wrong = find_wrong_type(verb, item->args[i]);
    return wrong;
}

// On failure, points *culprit at the list item that is at fault, if one is.
static bool check_clauses(Formatter *formatter, Str rest, const CelExpr *list,
                          const CelExpr **culprit) {
    size_t index = 0;
    for (; next_clause(formatter, &rest); index++) {
        if (rest.len > 0 && index >= list->arg_count)
            return fail(formatter, "index %zu out of range", index);
        Clause clause;
        if (!read_clause(formatter, &rest, &clause))
            return false;
        const CelExpr *wrong = find_wrong_type(clause.verb, list->args[index]);
        if (wrong) {
            *culprit = wrong;
            return fail_type(formatter, clause.verb, wrong->type);
        }
    }
    return index == list->arg_count ||
           fail(formatter, "too many arguments supplied to string.format (expected %zu, got %zu)",
                index, list->arg_count);
}

bool cel_format_check(Arena *arena, const CelExpr *call, Diag *diag) {
    const CelExpr *text = call->args[0], *list = call->args[1], *culprit = call;
    if (text->kind != CEL_EXPR_LITERAL || list->kind != CEL_EXPR_LIST)
        return true;
    CelEval eval = {.arena = arena};
    Formatter formatter = {&eval, buf_in(arena)};
    return check_clauses(&formatter, value_str(text->value), list, &culprit) ||
           diag_fail(diag, culprit->span, "%.*s", STR_ARG(cel_error_text(formatter.error)));
}

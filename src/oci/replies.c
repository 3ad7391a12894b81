#include "oci/replies.h"

#include "base/number.h"
#include "base/printable.h"
#include "data/json.h"
#include "data/scalar/time_text.h"

#define DEFAULT_TOKEN_SECONDS 60

// Takes characters off *rest for as long as they are, or are not, in `set`.
static Str take_while(Str *rest, const char *set, bool in_set) {
    size_t count = 0;
    while (count < rest->len &&
           (str_find_char(str_from(set), rest->ptr[count]) != STR_NPOS) == in_set)
        count++;
    Str taken = str_slice(*rest, 0, count);
    *rest = str_skip(*rest, count);
    return taken;
}

static void skip_any(Str *rest, const char *set) {
    take_while(rest, set, true);
}

static Str take_until(Str *rest, const char *set) {
    return take_while(rest, set, false);
}

// Takes a parameter's value, which is quoted or else ends at one of `ends`. False if a quote is not
// closed.
static bool take_value(Arena *arena, Str *rest, const char *ends, Str *out) {
    skip_any(rest, " \t");
    if (!str_take_prefix(rest, STR("\""))) {
        *out = take_until(rest, ends);
        return true;
    }
    Buf value = buf_in(arena);
    buf_add(&value, take_until(rest, "\"\\"));
    while (str_take_prefix(rest, STR("\\"))) {
        buf_add(&value, str_slice(*rest, 0, 1));
        *rest = str_skip(*rest, 1);
        buf_add(&value, take_until(rest, "\"\\"));
    }
    *out = buf_str(&value);
    return str_take_prefix(rest, STR("\""));
}

static bool take_equals(Str *rest) {
    skip_any(rest, " \t");
    return str_take_prefix(rest, STR("="));
}

static void set_parameter(Challenge *challenge, Str name, Str value) {
    if (str_eq_nocase(name, STR("realm")))
        challenge->realm = value;
    else if (str_eq_nocase(name, STR("service")))
        challenge->service = value;
    else if (str_eq_nocase(name, STR("scope")))
        challenge->scope = value;
}

Challenge registry_parse_challenge(Arena *arena, Str header) {
    Challenge current = {0};
    bool offers_basic = false;
    // Commas separate both challenges and their parameters. A word without "=" starts a challenge.
    for (skip_any(&header, " \t,"); header.len; skip_any(&header, " \t,")) {
        Str word = take_until(&header, " \t,="), value;
        if (take_equals(&header)) {
            if (take_value(arena, &header, " \t,", &value) && current.scheme == CHALLENGE_BEARER)
                set_parameter(&current, word, value);
            continue;
        }
        if (current.realm.len)
            break;
        offers_basic |= str_eq_nocase(word, STR("Basic"));
        current =
            (Challenge){str_eq_nocase(word, STR("Bearer")) ? CHALLENGE_BEARER : CHALLENGE_NONE};
    }
    if (current.realm.len)
        return current;
    return (Challenge){offers_basic ? CHALLENGE_BASIC : CHALLENGE_NONE};
}

// Takes the parameters of one link.
static bool take_link_parameters(Arena *arena, Str *rest, bool *is_next) {
    for (skip_any(rest, " \t"); str_take_prefix(rest, STR(";")); skip_any(rest, " \t")) {
        skip_any(rest, " \t");
        Str name = take_until(rest, " \t;,="), value = {0};
        if (take_equals(rest) && !take_value(arena, rest, " \t;,", &value))
            return false;
        for (Str type; str_eq_nocase(name, STR("rel")) && str_next_part(&value, ' ', &type);)
            *is_next |= str_eq_nocase(type, STR("next"));
    }
    return rest->len == 0 || rest->ptr[0] == ',';
}

bool registry_parse_next_link(Arena *arena, Str header, Str *out) {
    *out = STR("");
    for (skip_any(&header, " \t,"); header.len; skip_any(&header, " \t,")) {
        Str target;
        bool is_next = false;
        if (!str_take_prefix(&header, STR("<")) || !str_cut(header, '>', &target, &header) ||
            !take_link_parameters(arena, &header, &is_next))
            return false;
        if (is_next) {
            *out = target;
            return target.len > 0;
        }
    }
    return true;
}

// From 1, or 0 if `name` is no month.
static int month_named(Str name) {
    Str names = STR("JanFebMarAprMayJunJulAugSepOctNovDec");
    size_t at = name.len == 3 ? str_find(names, name) : STR_NPOS;
    return at != STR_NPOS && at % 3 == 0 ? (int)at / 3 + 1 : 0;
}

static bool parse_at_most(Str digits, uint64_t most, int *out) {
    uint64_t number = 0;
    bool is_valid = number_parse_uint(digits, 10, &number) && number <= most;
    *out = is_valid ? (int)number : 0;
    return is_valid;
}

bool registry_parse_date(Str text, int64_t *out) {
    enum {
        WEEKDAY,
        DAY,
        MONTH,
        YEAR,
        HOUR,
        MINUTE,
        SECOND,
        ZONE,
        WORD_COUNT
    };
    // "Sun, 06 Nov 1994 08:49:37 GMT" or "Sunday, 06-Nov-94 08:49:37 GMT", and
    // "Sun Nov  6 08:49:37 1994".
    static const uint8_t with_comma[] = {WEEKDAY, DAY, MONTH, YEAR, HOUR, MINUTE, SECOND, ZONE},
                         without_comma[] = {WEEKDAY, MONTH, DAY, HOUR, MINUTE, SECOND, YEAR, ZONE};
    bool has_comma = str_contains(text, STR(","));
    Str words[WORD_COUNT];
    for (size_t i = 0; i < WORD_COUNT; i++) {
        words[has_comma ? with_comma[i] : without_comma[i]] = take_until(&text, " ,:-");
        skip_any(&text, " ,:-");
    }
    int year, month = month_named(words[MONTH]), day, hour, minute, second;
    if (text.len || !str_is(words[ZONE], has_comma ? "GMT" : "") || month == 0 ||
        !parse_at_most(words[YEAR], 9999, &year) || !parse_at_most(words[DAY], 31, &day) ||
        !parse_at_most(words[HOUR], 23, &hour) || !parse_at_most(words[MINUTE], 59, &minute) ||
        !parse_at_most(words[SECOND], 60, &second))
        return false;
    if (words[YEAR].len == 2)
        year += year < 70 ? 2000 : 1900;
    *out = time_text_days_from_date(year, month, day) * SECONDS_PER_DAY +
           ((int64_t)hour * 60 + minute) * 60 + second;
    return day >= 1 && day <= time_text_days_in_month(year, month);
}

bool registry_parse_retry_after(Str header, int64_t now, uint64_t *seconds) {
    Str rest = header;
    int64_t date = 0;
    if (str_take_digits(&rest, SIZE_MAX).len && rest.len == 0) {
        if (!number_parse_uint(header, 10, seconds))
            *seconds = UINT64_MAX;
        return true;
    }
    if (!registry_parse_date(header, &date))
        return false;
    *seconds = date > now ? (uint64_t)(date - now) : 0;
    return true;
}

bool registry_is_token(Str text) {
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] < ' ' || text.ptr[i] > '~')
            return false;
    }
    return text.len > 0 && text.len <= REGISTRY_MAX_TOKEN;
}

// Absent if the body is not JSON. The parser's message is dropped, since it may quote the body.
static Value parse_body(Arena *arena, Str body) {
    Value value;
    return json_parse_text(arena, body, &value, &(Diag){0}) ? value : NO_VALUE;
}

bool registry_parse_token(Arena *arena, Str body, Str *token, uint64_t *seconds) {
    Value reply = parse_body(arena, body);
    *token = value_text(reply, "token");
    if (token->len == 0)
        *token = value_text(reply, "access_token");
    int64_t stated = value_int_or(value_field(reply, "expires_in"), 0);
    *seconds = stated > 0 ? (uint64_t)stated : DEFAULT_TOKEN_SECONDS;
    return registry_is_token(*token);
}

static void add_quotable(Buf *out, Str text, const StrVec *secrets) {
    for (size_t i = 0; i < secrets->len; i++) {
        if (secrets->items[i].len && str_contains(text, secrets->items[i]))
            return;
    }
    text = str_trim(str_slice(text, 0, str_find_char(text, '?')));
    buf_add_cstr(out, out->len && text.len ? ": " : "");
    buf_add(out, text);
}

Str registry_parse_error(Arena *arena, Str body, const StrVec *secrets) {
    Value error = value_at(value_field(parse_body(arena, body), "errors"), 0);
    Buf text = buf_in(arena);
    add_quotable(&text, value_text(error, "code"), secrets);
    add_quotable(&text, value_text(error, "message"), secrets);
    Str quote = str_printable(arena, buf_str(&text));
    if (quote.len <= REGISTRY_MAX_QUOTE)
        return quote;
    size_t end = REGISTRY_MAX_QUOTE - 3;
    while ((quote.ptr[end] & 0xC0) == 0x80) // the cut must not split a character
        end--;
    return str_concat(arena, str_slice(quote, 0, end), STR("..."));
}

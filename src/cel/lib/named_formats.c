// cel/lib/named_formats.c: Kubernetes' library of named string formats.
#include "base/utf8.h"
#include "cel/lib/costs.h"
#include "cel/libraries.h"
#include "cel/origin.h"
#include "data/build.h"
#include "data/scalar/names.h"
#include "data/scalar/time_text.h"
#include "data/scalar/uri.h"

typedef struct NamedFormat NamedFormat;

struct NamedFormat {
    const CelType *type;
    const char *name;
    uint64_t pattern_size; // the API server charges as for a regex of this size
    void (*check)(const NamedFormat *format, Str text, ListBuilder *problems);
    NameRule rule;
};

static void note(ListBuilder *problems, bool valid, const char *message) {
    if (!valid)
        list_add(problems, value_cstr(message));
}

static void check_name(const NamedFormat *format, Str text, ListBuilder *problems) {
    NameProblems found = names_check(format->rule, text);
    for (size_t i = 0; i < found.count; i++)
        list_add(problems, value_cstr(found.messages[i]));
}

// To allow a trailing hyphen, the API server replaces the last two bytes with one letter.
static void check_prefix(const NamedFormat *format, Str text, ListBuilder *problems) {
    if (text.len > 1 && str_has_suffix(text, STR("-")))
        text = str_concat(problems->arena, str_slice(text, 0, text.len - 2), STR("a"));
    check_name(format, text, problems);
}

static void check_uri(const NamedFormat *format, Str text, ListBuilder *problems) {
    (void)format;
    Str error;
    if (!uri_check_request(problems->arena, text, &error))
        list_add(problems, value_string(error));
}

// In `shape`, 9 stands for a digit, f for a hex digit and - for an optional hyphen.
static bool take_shape(Str *rest, const char *shape) {
    for (; *shape; shape++) {
        int c = rest->len ? rest->ptr[0] : '\0';
        bool fits = *shape == '9'   ? char_is_digit(c)
                    : *shape == 'f' ? char_hex_value(c) >= 0
                                    : c == *shape;
        if (!fits && *shape != '-')
            return false;
        *rest = str_skip(*rest, fits);
    }
    return true;
}

static bool has_shape(Str text, const char *shape) {
    return take_shape(&text, shape) && text.len == 0;
}

static void check_uuid(const NamedFormat *format, Str text, ListBuilder *problems) {
    (void)format;
    note(problems, has_shape(text, "ffffffff-ffff-ffff-ffff-ffffffffffff"),
         "does not match the UUID format");
}

static void check_base64(const NamedFormat *format, Str text, ListBuilder *problems) {
    (void)format;
    bool valid = text.len > 0 && text.len % 4 == 0;
    if (!str_take_suffix(&text, STR("==")))
        str_take_suffix(&text, STR("="));
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        valid &= char_is_alpha(c) || char_is_digit(c) || c == '+' || c == '/';
    }
    note(problems, valid, "invalid base64");
}

static void check_date(const NamedFormat *format, Str text, ListBuilder *problems) {
    (void)format;
    note(problems, time_text_is_date(text), "invalid date");
}

static bool take_zone_suffix(Str *text) {
    if (str_take_suffix(text, STR("z")))
        return true;
    size_t start = text->len - size_min(text->len, 6);
    Str zone = str_skip(*text, start);
    *text = str_slice(*text, 0, start);
    return (str_take_prefix(&zone, STR("+")) || str_take_prefix(&zone, STR("-"))) &&
           has_shape(zone, "99:99");
}

// The API server accepts any character except a line feed as the decimal point.
static bool is_fraction(Str text) {
    size_t at = 0;
    bool has_point = utf8_next(text, &at) != '\n';
    Str rest = str_skip(text, at);
    return has_point && str_take_digits(&rest, SIZE_MAX).len > 0 && rest.len == 0;
}

static bool is_clock(Str text) {
    Str rest = text;
    return take_zone_suffix(&rest) && take_shape(&rest, "99:99:99") &&
           str_compare(text, STR("24")) < 0 && text.ptr[3] < '6' && text.ptr[6] < '6' &&
           (rest.len == 0 || is_fraction(rest));
}

static void check_datetime(const NamedFormat *format, Str text, ListBuilder *problems) {
    (void)format;
    Str date, clock, unread; // the API server ignores everything after a second T
    str_cut(str_lower(problems->arena, text), 't', &date, &clock);
    str_cut(clock, 't', &clock, &unread);
    note(problems, time_text_is_date(date) && is_clock(clock), "invalid datetime");
}

static Value equal(CelEval *eval, Value self, Value other) {
    (void)eval;
    if (!cel_opaque_as(other, cel_type_of(self)))
        return cel_no_overload();
    return value_bool(self.ptr == other.ptr);
}

static void write_format(Buf *out, Value self) {
    buf_add_cstr(out, ((const NamedFormat *)self.ptr)->name);
}

static const CelType format_type = {CEL_KIND_STRUCT, "kubernetes.NamedFormat", .equal = equal,
                                    .write = write_format, .go_name = "cel.Format"};

// clang-format off
// The columns are: name, pattern size, check function, NameRule, description, and a valid example.
#define FORMATS(X) \
    X(dns1123Label, 30, check_name, NAME_DNS_LABEL, \
      "Up to 63 lower-case letters, digits and inner hyphens.", "my-name") \
    X(dns1123Subdomain, 60, check_name, NAME_DNS_SUBDOMAIN, \
      "DNS labels joined by dots, up to 253 characters.", "example.com") \
    X(dns1035Label, 30, check_name, NAME_DNS_1035_LABEL, \
      "A label that starts with a letter.", "web-1") \
    X(dns1123LabelPrefix, 30, check_prefix, NAME_DNS_LABEL, \
      "A label that may end in a hyphen, as a `generateName` does.", "job-") \
    X(dns1123SubdomainPrefix, 60, check_prefix, NAME_DNS_SUBDOMAIN, \
      "A subdomain that may end in a hyphen.", "example.job-") \
    X(dns1035LabelPrefix, 30, check_prefix, NAME_DNS_1035_LABEL, \
      "A label that starts with a letter and may end in a hyphen.", "web-") \
    X(qualifiedName, 60, check_name, NAME_QUALIFIED, \
      "The key of a label or an annotation.", "example.com/Tier") \
    X(labelValue, 40, check_name, NAME_LABEL_VALUE, "The value of a label.", "v1.2_B") \
    X(uri, 1103, check_uri, 0, "What `isURL` accepts.", "https://example.com") \
    X(uuid, 70, check_uuid, 0, \
      "A UUID, with or without hyphens.", "123e4567-e89b-12d3-a456-426614174000") \
    X(byte, 84, check_base64, 0, "Padded base64 that is not empty.", "aGk=") \
    X(date, 71, check_date, 0, "A day, as YYYY-MM-DD.", "2024-02-29") \
    X(datetime, 71, check_datetime, 0, "An RFC 3339 time.", "2024-02-29T12:00:00Z")

#define DEFINE_FORMAT(name, size, check, rule, accepts, sample) \
    static const NamedFormat name##_format = {&format_type, #name, size, check, rule}; \
    static Value get_##name(CelEval *eval, const Value *args) { \
        (void)eval; \
        (void)args; \
        return cel_opaque(&name##_format); \
    }
#define FORMAT_ADDRESS(name, ...) &name##_format,
#define FORMAT_ROW(name, size, check, rule, accepts, sample) \
    {"format." #name, CEL_GLOBAL, {NULL}, &format_type, get_##name, .since = 31, .doc = (accepts), \
     .example = "!format." #name "().validate('" sample "').hasValue()"},

FORMATS(DEFINE_FORMAT)

static const NamedFormat *const formats[] = {FORMATS(FORMAT_ADDRESS)};
// clang-format on

static Value named(CelEval *eval, const Value *args) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (str_is(value_str(args[0]), formats[i]->name))
            return cel_some(eval, cel_opaque(formats[i]));
    return cel_none();
}

static Value validate(CelEval *eval, const Value *args) {
    const NamedFormat *format = args[0].ptr;
    ListBuilder problems = {.arena = eval->arena};
    format->check(format, value_str(args[1]), &problems);
    return problems.len ? cel_some(eval, cel_with_origin(list_finish(&problems), CEL_BUILT_STRINGS))
                        : cel_none();
}

static uint64_t validate_cost(const Value *args, size_t count) {
    (void)count;
    const NamedFormat *format = cel_opaque_as(args[0], &format_type);
    return format ? cel_cost_match(args[1], format->pattern_size) : 1;
}

// clang-format off
static const CelOverload overloads[] = {
    {"validate", CEL_METHOD, {&format_type, CEL_STRING}, CEL_OPTIONAL(CEL_LIST(CEL_STRING)),
     validate, validate_cost, .since = 31,
     .doc = "The list of reasons why the string does not have the format, or none if it is valid.",
     .example = "format.dns1123Label().validate('a.b').value() == ['must not contain dots']"},
    {"format.named", CEL_GLOBAL, {CEL_STRING}, CEL_OPTIONAL(&format_type), named, .since = 31,
     .doc = "One of the formats below, by name, or none for an unknown name.",
     .example = "format.named('uuid').value() == format.uuid()"},
    FORMATS(FORMAT_ROW)
};
// clang-format on

const CelLibrary cel_named_formats_library = {
    .title = "Named formats",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};

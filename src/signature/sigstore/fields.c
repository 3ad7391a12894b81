#include "signature/sigstore/fields.h"

#include "base/base64.h"
#include "base/number.h"
#include "data/json.h"
#include "signature/crypto/certificate.h"

#include <stdio.h>

// Twice the longest name of a field, which leaves room for every underscore.
#define MAX_SNAKE_CASE_NAME 64

void fields_fail(FieldReader *reader, const char *format, ...) {
    if (reader->failed)
        return;
    reader->failed = true;
    char problem[sizeof reader->diag->message];
    va_list args;
    va_start(args, format);
    vsnprintf(problem, sizeof problem, format, args);
    va_end(args);
    diag_set(reader->diag, NO_SPAN, "%s is malformed: %s", reader->what, problem);
}

Value fields_parse(FieldReader *reader, Str text) {
    Value value = NO_VALUE;
    Diag why = {0};
    if (!json_parse_strict(reader->arena, text, &value, &why))
        fields_fail(reader, "%s", why.message);
    else if (value.kind != VALUE_MAP)
        fields_fail(reader, "it is %s, expected a JSON object", value_kind_name(value));
    return reader->failed ? NO_VALUE : value;
}

static Value member_in_either_case(FieldReader *reader, Value object, Str name) {
    char snake[MAX_SNAKE_CASE_NAME];
    size_t length = 0;
    for (size_t i = 0; i < name.len && length + 2 <= sizeof snake; i++) {
        if (char_lower(name.ptr[i]) != name.ptr[i])
            snake[length++] = '_';
        snake[length++] = char_lower(name.ptr[i]);
    }
    Value usual = value_get(object, name);
    Value other = length > name.len ? value_get(object, (Str){snake, length}) : NO_VALUE;
    if (value_exists(usual) && value_exists(other))
        fields_fail(reader, "%.*s is given twice", STR_ARG(name));
    return value_exists(usual) ? usual : other;
}

Value fields_value(FieldReader *reader, Value value, const char *path) {
    Str rest = str_from(path);
    for (Str name; value_is_set(value) && str_next_part(&rest, '.', &name);) {
        if (value.kind != VALUE_MAP)
            fields_fail(reader, "expected an object with %.*s, found %s", STR_ARG(name),
                        value_kind_name(value));
        value = member_in_either_case(reader, value, name);
    }
    return value_is_set(value) && !reader->failed ? value : NO_VALUE;
}

static Value find_kind(FieldReader *reader, Value parent, const char *path, ValueKind kind) {
    Value value = fields_value(reader, parent, path);
    if (!value_exists(value) || value.kind == kind)
        return value;
    fields_fail(reader, "%s is %s, expected %s", path, value_kind_name(value),
                value_kind_name((Value){.kind = (uint8_t)kind}));
    return NO_VALUE;
}

Value fields_object(FieldReader *reader, Value parent, const char *path) {
    return find_kind(reader, parent, path, VALUE_MAP);
}

Value fields_list(FieldReader *reader, Value parent, const char *path, size_t most) {
    Value list = find_kind(reader, parent, path, VALUE_LIST);
    if (value_item_count(list) <= most)
        return list;
    fields_fail(reader, "%s has %zu items, and the limit is %zu", path, value_item_count(list),
                most);
    return NO_VALUE;
}

Str fields_string(FieldReader *reader, Value parent, const char *path) {
    return value_str(find_kind(reader, parent, path, VALUE_STRING));
}

int64_t fields_count(FieldReader *reader, Value parent, const char *path) {
    Value value = fields_value(reader, parent, path);
    int64_t count = value_int_or(value, 0);
    if (value_exists(value) && value.kind != VALUE_INT &&
        !number_parse_int(value_str(value), 10, &count))
        fields_fail(reader, "%s is not an integer", path);
    else if (count < 0)
        fields_fail(reader, "%s is negative", path);
    return reader->failed ? 0 : count;
}

// Rewrites base64 that is URL-safe or unpadded in the standard form.
static Str standard_base64(Arena *arena, Str text) {
    bool is_url_safe = str_find_char(text, '+') == STR_NPOS && str_find_char(text, '/') == STR_NPOS;
    Buf standard = buf_in(arena);
    buf_add(&standard, text);
    for (size_t i = 0; is_url_safe && !standard.failed && i < standard.len; i++)
        if (standard.ptr[i] == '-' || standard.ptr[i] == '_')
            standard.ptr[i] = standard.ptr[i] == '-' ? '+' : '/';
    if (str_find_char(text, '=') == STR_NPOS)
        buf_add_repeat(&standard, '=', (4 - text.len % 4) % 4);
    return buf_str(&standard);
}

Str fields_decode(FieldReader *reader, Str text, const char *name) {
    Buf bytes = buf_in(reader->arena);
    // One allocation is enough, which matters for a payload of many megabytes.
    if (text.len && buf_reserve(&bytes, text.len / 4 * 3 + 3) && base64_decode(&bytes, text))
        return buf_str(&bytes);
    bytes.len = 0;
    if (!base64_decode(&bytes, standard_base64(reader->arena, text)))
        fields_fail(reader, "%s is not base64", name);
    return reader->failed ? STR("") : buf_str(&bytes);
}

Str fields_bytes(FieldReader *reader, Value parent, const char *path) {
    return fields_decode(reader, fields_string(reader, parent, path), path);
}

Str fields_required_bytes(FieldReader *reader, Value parent, const char *path) {
    Str bytes = fields_bytes(reader, parent, path);
    if (!bytes.len)
        fields_fail(reader, "%s is missing", path);
    return bytes;
}

X509 *fields_certificate(FieldReader *reader, Value parent) {
    Str der = fields_required_bytes(reader, parent, "rawBytes");
    X509 *certificate = reader->failed ? NULL : certificate_from_der(reader->arena, der);
    if (!certificate)
        fields_fail(reader, "a certificate is damaged, or larger than %zu bytes",
                    MAX_CERTIFICATE_BYTES);
    return certificate;
}

CertStack *fields_chain(FieldReader *reader, Value parent) {
    Value list = fields_list(reader, parent, "certificates", MAX_CHAIN_LENGTH);
    if (!value_item_count(list))
        fields_fail(reader, "a chain of certificates is empty");
    CertStack *chain = certificates_new(reader->arena);
    for (size_t i = 0; i < value_item_count(list); i++) {
        X509 *certificate = fields_certificate(reader, list.items[i]);
        if (certificate && !certificates_add(reader->arena, chain, certificate))
            reader->failed = true;
    }
    return reader->failed ? NULL : chain;
}

// k8s/schema/decode/scalar.c: numbers, quantities, times and bytes, as Go reads and writes them.
#include "base/base64.h"
#include "data/json.h"
#include "data/scalar/quantity.h"
#include "data/scalar/time_text.h"
#include "k8s/schema/decode/decode.h"

static const char *json_kind(Value value) {
    switch (value.kind) {
    case VALUE_BOOL:
        return "bool";
    case VALUE_STRING:
        return "string";
    case VALUE_LIST:
        return "array";
    case VALUE_MAP:
        return "object";
    default:
        return "number";
    }
}

static void add_mismatch(Buf *out, const SchemaType *type, Value value, const SchemaPath *path) {
    buf_printf(out, "json: cannot unmarshal %s", json_kind(value));
    bool wants_integer = type->shape == SHAPE_INT32 || type->shape == SHAPE_INT64 ||
                         type->shape == SHAPE_INT_OR_STRING;
    if (wants_integer && value_is_number(value)) {
        buf_add_char(out, ' ');
        json_write(out, value, JSON_GO);
    }
    const SchemaPath *field = path;
    while (field && !type_is_go_struct(field->holder))
        field = field->parent;
    if (field) {
        Str owner = field->holder->name;
        buf_printf(out, " into Go struct field %.*s.",
                   STR_ARG(str_skip(owner, str_find_last_char(owner, '.') + 1)));
        go_format_path(out, field, SCHEMA_PATH_FIELDS);
    } else {
        buf_add_cstr(out, " into Go value");
    }
    buf_add_cstr(out, " of type ");
    go_format_type(out, type);
}

Value decode_note_mismatch(SchemaDecoder *decoder, const SchemaType *type, Value value,
                           const SchemaPath *path) {
    if (decoder->mismatch.len > 0)
        return value;
    if (decode_by_reflection(decoder) && value_is_number(value)) {
        buf_add_cstr(&decoder->mismatch, "cannot convert float64 to ");
        go_format_type(&decoder->mismatch, type);
    } else {
        add_mismatch(&decoder->mismatch, type, value, path);
    }
    return value;
}

// Records a wrong type in a value whose Go type has its own UnmarshalJSON.
static Value note_fatal_mismatch(SchemaDecoder *decoder, const SchemaType *type, Value value,
                                 const SchemaPath *path) {
    if (decoder->fatal_error.len == 0)
        add_mismatch(&decoder->fatal_error, type, value,
                     decode_by_reflection(decoder) ? NULL : path);
    return value;
}

// A double with no fraction counts as an integer, since Go writes it without a decimal point.
static bool as_integer(Value value, int64_t *out) {
    if (value.kind == VALUE_INT) {
        *out = value.integer;
        return true;
    }
    double number = value.kind == VALUE_DOUBLE ? value_as_double(value) : 0.5;
    if (!(number >= -0x1p63 && number < 0x1p63) || (double)(int64_t)number != number)
        return false;
    *out = (int64_t)number;
    return true;
}

static Value decode_integer(SchemaDecoder *decoder, const SchemaType *type, Value value,
                            const SchemaPath *path) {
    int64_t number;
    bool is_whole = as_integer(value, &number);
    if (is_whole && (type->shape == SHAPE_INT64 || (number >= INT32_MIN && number <= INT32_MAX)))
        return value_int(number);
    if (type->shape == SHAPE_INT_OR_STRING)
        return note_fatal_mismatch(decoder, type, value, path);
    // When Go fills an int32 by reflection, it drops the high bits.
    if (is_whole && decode_by_reflection(decoder))
        return value_int((int32_t)(uint32_t)number);
    return decode_note_mismatch(decoder, type, value, path);
}

static Value respelt(Value value, Str text) {
    bool is_same = value.kind == VALUE_STRING && str_eq(value_str(value), text);
    return is_same ? value : value_string(text);
}

static Value decode_quantity(SchemaDecoder *decoder, Value value) {
    Buf text = buf_in(decoder->arena);
    if (value.kind != VALUE_STRING)
        json_write(&text, value, JSON_GO);
    Quantity quantity;
    const char *error = quantity_parse(
        decoder->arena, str_trim(text.len > 0 ? buf_str(&text) : value_str(value)), &quantity);
    if (error) {
        if (decoder->fatal_error.len == 0)
            buf_add_cstr(&decoder->fatal_error, error);
        return value;
    }
    Buf canonical = buf_in(decoder->arena);
    quantity_write(&canonical, &quantity);
    return respelt(value, buf_str(&canonical));
}

static size_t fraction_digits(Str time) {
    size_t point = size_min(str_find_char(time, '.'), str_find_char(time, ','));
    Str rest = str_skip(str_skip(time, point), 1);
    return str_take_digits(&rest, SIZE_MAX).len;
}

static Value decode_time(SchemaDecoder *decoder, Value value, bool with_microseconds) {
    // Go's zero time, the start of the year 1, is written as null.
    const int64_t zero_time = -62135596800;
    Str text = value_str(value);
    int64_t seconds;
    uint32_t nanoseconds;
    int offset;
    if (!time_text_parse_rfc3339(text, &seconds, &nanoseconds, &offset) ||
        (with_microseconds && fraction_digits(text) != 6)) {
        if (decoder->fatal_error.len == 0)
            go_format_time_error(&decoder->fatal_error, text, with_microseconds);
        return value;
    }
    if (seconds == zero_time && nanoseconds == 0)
        return value_null();
    Buf written = buf_in(decoder->arena);
    time_text_add_rfc3339(&written, seconds, 0, 0);
    Str whole = buf_str(&written);
    if (with_microseconds && str_take_suffix(&whole, STR("Z")))
        whole = str_format(decoder->arena, "%.*s.%06uZ", STR_ARG(whole), nanoseconds / 1000);
    return respelt(value, whole);
}

// The offset at which Go's base64 decoder fails on `text`.
static size_t bad_base64_offset(Str text) {
    size_t digits = 0, at = 0;
    for (; at < text.len; at++) {
        char c = text.ptr[at];
        if (char_is_alpha(c) || char_is_digit(c) || c == '+' || c == '/')
            digits++;
        else if (c != '\n' && c != '\r')
            break;
    }
    if (at == text.len)
        return at - digits % 4;
    if (text.ptr[at] != '=' || digits % 4 < 2)
        return at;
    if (digits % 4 == 3 || at + 1 == text.len)
        return at + 1;
    return text.ptr[at + 1] == '=' ? at + 2 : at;
}

// Go takes bytes as a list of numbers too.
static void read_byte_list(SchemaDecoder *decoder, Value list, const SchemaPath *path, Buf *out) {
    static const SchemaType byte_type = {SHAPE_INT32, .go_name = STR_INIT("uint8")};
    for (size_t i = 0; i < list.len; i++) {
        int64_t byte = 0;
        if (value_is_set(list.items[i]) &&
            (!as_integer(list.items[i], &byte) || byte < 0 || byte > UINT8_MAX))
            decode_note_mismatch(decoder, &byte_type, list.items[i], path);
        buf_add_char(out, (char)byte);
    }
}

static Value decode_bytes(SchemaDecoder *decoder, Value value, const SchemaPath *path) {
    Buf bytes = buf_in(decoder->arena);
    if (value.kind == VALUE_LIST) {
        read_byte_list(decoder, value, path, &bytes);
    } else if (!base64_decode(&bytes, value_str(value))) {
        if (decoder->mismatch.len == 0)
            buf_printf(&decoder->mismatch, "%sillegal base64 data at input byte %zu",
                       decode_by_reflection(decoder) ? "error decoding from json: " : "",
                       bad_base64_offset(value_str(value)));
        return value;
    }
    return respelt(value, base64_text(decoder->arena, buf_str(&bytes)));
}

Value decode_scalar(SchemaDecoder *decoder, const SchemaType *type, Value value,
                    const SchemaPath *path) {
    bool is_string = value.kind == VALUE_STRING;
    switch (type->shape) {
    case SHAPE_STRING:
        return is_string ? value : decode_note_mismatch(decoder, type, value, path);
    case SHAPE_BOOL:
        return value.kind == VALUE_BOOL ? value : decode_note_mismatch(decoder, type, value, path);
    case SHAPE_NUMBER:
        return value_is_number(value) ? value : decode_note_mismatch(decoder, type, value, path);
    case SHAPE_INT32:
    case SHAPE_INT64:
        return decode_integer(decoder, type, value, path);
    case SHAPE_INT_OR_STRING:
        return is_string ? value : decode_integer(decoder, type, value, path);
    case SHAPE_QUANTITY:
        return decode_quantity(decoder, value);
    case SHAPE_BYTES:
        return is_string || value.kind == VALUE_LIST
                   ? decode_bytes(decoder, value, path)
                   : decode_note_mismatch(decoder, type, value, path);
    case SHAPE_TIME:
    case SHAPE_MICROTIME:
        return is_string ? decode_time(decoder, value, type->shape == SHAPE_MICROTIME)
                         : note_fatal_mismatch(decoder, type, value, path);
    default:
        return value;
    }
}

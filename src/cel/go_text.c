// Values as Go's fmt prints them, which the API server's error texts quote.
#include "base/number.h"
#include "cel/value.h"
#include "data/scalar/time_text.h"

#include <stdlib.h>

const char *cel_go_type_name(Value value) {
    static const char *const names[] = {
        [VALUE_ABSENT] = "<nil>",
        [VALUE_NULL] = "types.Null",
        [VALUE_BOOL] = "types.Bool",
        [VALUE_INT] = "types.Int",
        [VALUE_DOUBLE] = "types.Double",
        [VALUE_STRING] = "types.String",
        [VALUE_LIST] = "*types.baseList",
        [VALUE_MAP] = "*types.baseMap",
        [VALUE_UINT] = "types.Uint",
        [VALUE_BYTES] = "types.Bytes",
        [VALUE_DURATION] = "types.Duration",
        [VALUE_TIMESTAMP] = "types.Timestamp",
        [VALUE_TYPE] = "*types.Type",
        [VALUE_OPTIONAL] = "*types.Optional",
        [VALUE_ERROR] = "*types.Err",
    };
    if (value.kind != VALUE_OPAQUE)
        return names[value.kind];
    const CelType *type = cel_type_of(value);
    return type->go_name ? type->go_name : type->name;
}

// Appends a timestamp in the form "2024-05-01 10:00:00 +0000 UTC".
static void write_timestamp(Buf *out, Value timestamp) {
    size_t start = out->len;
    time_text_add_rfc3339(out, timestamp.integer + timestamp.extra * 60, timestamp.len, 0);
    if (out->failed)
        return;
    out->ptr[start + str_find_char(str_skip(buf_str(out), start), 'T')] = ' ';
    out->len--;
    int minutes = abs(timestamp.extra);
    for (int i = 0; i < (minutes ? 2 : 1); i++)
        buf_printf(out, " %c%02d%02d", timestamp.extra < 0 ? '-' : '+', minutes / 60, minutes % 60);
    buf_add_cstr(out, minutes ? "" : " UTC");
}

static void write_value(Buf *out, Value value);

static void write_collection(Buf *out, Value value) {
    buf_add_char(out, value.kind == VALUE_MAP ? '{' : '[');
    for (size_t i = 0; i < value.len && !out->failed; i++) {
        buf_add_cstr(out, i == 0 ? "" : value.kind == VALUE_BYTES ? " " : ", ");
        if (value.kind == VALUE_BYTES) {
            buf_add_uint(out, (unsigned char)value.chars[i]);
        } else if (value.kind == VALUE_LIST) {
            write_value(out, value.items[i]);
        } else {
            write_value(out, value.members[i].key);
            buf_add(out, STR(": "));
            write_value(out, value.members[i].value);
        }
    }
    buf_add_char(out, value.kind == VALUE_MAP ? '}' : ']');
}

static void write_optional(Buf *out, Value optional) {
    buf_add_cstr(out, optional.items ? "optional(" : "optional.none(");
    if (optional.items)
        write_value(out, *optional.items);
    buf_add_char(out, ')');
}

static void write_value(Buf *out, Value value) {
    switch (value.kind) {
    case VALUE_BOOL:
        buf_add_cstr(out, value.boolean ? "true" : "false");
        break;
    case VALUE_INT:
        buf_add_int(out, value.integer);
        break;
    case VALUE_UINT:
        buf_add_uint(out, value.uinteger);
        break;
    case VALUE_DOUBLE:
        number_add_double(out, value_as_double(value));
        break;
    case VALUE_STRING:
    case VALUE_ERROR:
        buf_add(out, (Str){value.chars, value.len});
        break;
    case VALUE_BYTES:
    case VALUE_LIST:
    case VALUE_MAP:
        write_collection(out, value);
        break;
    case VALUE_DURATION:
        time_text_add_duration(out, value.integer);
        break;
    case VALUE_TIMESTAMP:
        write_timestamp(out, value);
        break;
    case VALUE_TYPE:
        buf_add_cstr(out, ((const CelType *)value.ptr)->name);
        break;
    case VALUE_OPTIONAL:
        write_optional(out, value);
        break;
    case VALUE_OPAQUE:
        if (cel_type_of(value)->write)
            cel_type_of(value)->write(out, value);
        else
            buf_add_cstr(out, cel_type_of(value)->name);
        break;
    default: // cel-go's null is an enum value, which Go prints as 0
        buf_add_char(out, '0');
    }
}

Str cel_go_text(Arena *arena, Value value) {
    Buf text = buf_in(arena);
    write_value(&text, value);
    return buf_str(&text);
}

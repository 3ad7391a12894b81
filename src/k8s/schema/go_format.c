#include "k8s/schema/go_format.h"

#include "base/number.h"
#include "base/utf8.h"
#include "data/json.h"
#include "k8s/schema/items.h"

#include <stdlib.h>

const Member *go_format_sort_members(Arena *arena, Value map) {
    size_t count = value_member_count(map);
    Member *sorted = ARENA_RAW(arena, Member, count);
    if (sorted && count > 0) {
        memcpy(sorted, map.members, count * sizeof *sorted);
        qsort(sorted, count, sizeof *sorted, member_compare_keys);
    }
    return sorted;
}

static void add_value(Buf *out, Value value, bool as_source);

static void add_collection(Buf *out, Value value, bool as_source) {
    bool is_map = value.kind == VALUE_MAP;
    const Member *members = go_format_sort_members(out->arena, value);
    if (as_source)
        buf_printf(out, "%s{", go_format_type_of(value));
    else
        buf_add_cstr(out, is_map ? "map[" : "[");
    for (size_t i = 0; members && i < value.len && !go_format_is_full(out); i++) {
        if (i > 0)
            buf_add_cstr(out, as_source ? ", " : " ");
        if (is_map) {
            add_value(out, members[i].key, as_source);
            buf_add_char(out, ':');
        }
        add_value(out, is_map ? members[i].value : value.items[i], as_source);
    }
    buf_add_char(out, as_source ? '}' : ']');
}

static void add_value(Buf *out, Value value, bool as_source) {
    const SchemaNonJson *non_json = schema_as_non_json(value);
    if (non_json)
        buf_add(out, as_source ? non_json->source : non_json->text);
    else if (as_source && value_same(value, schema_nil_list()))
        buf_add_cstr(out, "[]interface {}(nil)");
    else if (value_is_collection(value))
        add_collection(out, value, as_source);
    else if (value.kind == VALUE_STRING)
        (as_source ? utf8_add_quoted : buf_add)(out, value_str(value));
    else if (value.kind == VALUE_DOUBLE)
        number_add_double(out, value_as_double(value));
    else if (value.kind == VALUE_NULL)
        buf_add_cstr(out, as_source ? "interface {}(nil)" : "<nil>");
    else
        json_write(out, value, JSON_COMPACT);
}

void go_format_value(Buf *out, Value value) {
    add_value(out, value, false);
}

void go_format_source(Buf *out, Value value) {
    add_value(out, value, true);
}

const char *go_format_type_of(Value value) {
    switch (value.kind) {
    case VALUE_OPAQUE:
        return schema_as_non_json(value)->type;
    case VALUE_BOOL:
        return "bool";
    case VALUE_INT:
        return "int64";
    case VALUE_DOUBLE:
        return "float64";
    case VALUE_LIST:
        return "[]interface {}";
    case VALUE_MAP:
        return "map[string]interface {}";
    default:
        return "string";
    }
}

static void add_key_value(Buf *out, Value value) {
    if (value.kind == VALUE_LIST) {
        buf_add_char(out, '[');
        for (size_t i = 0; i < value.len && !go_format_is_full(out); i++) {
            buf_add_cstr(out, i > 0 ? "," : "");
            add_key_value(out, value.items[i]);
        }
        buf_add_char(out, ']');
    } else if (value.kind == VALUE_MAP) {
        for (size_t i = 0; i < value.len && !go_format_is_full(out); i++) {
            buf_printf(out, "%.*s=", STR_ARG(value_str(value.members[i].key)));
            add_key_value(out, value.members[i].value);
        }
    } else if (value.kind == VALUE_NULL) {
        buf_add_cstr(out, "null");
    } else if (schema_as_non_json(value)) {
        buf_add_cstr(out, "{{undefined}}");
    } else {
        add_value(out, value, true);
    }
}

void go_format_item_key(Buf *out, const SchemaType *list_type, Value item) {
    buf_add_char(out, '[');
    if (list_type->list_kind == LIST_SET) {
        buf_add_char(out, '=');
        add_key_value(out, item);
    }
    const Member *keys = go_format_sort_members(out->arena, list_type->keys);
    const char *separator = "";
    for (size_t i = 0; keys && i < value_member_count(list_type->keys); i++) {
        Value value = value_find(item, keys[i].key);
        if (!value_exists(value) && !value_is_set(keys[i].value))
            continue;
        buf_printf(out, "%s%.*s=", separator, STR_ARG(value_str(keys[i].key)));
        add_key_value(out, value_exists(value) ? value : keys[i].value);
        separator = ",";
    }
    buf_add_char(out, ']');
}

void go_format_path(Buf *out, const SchemaPath *path, SchemaPathStyle style) {
    if (!path)
        return;
    go_format_path(out, path->parent, style);
    bool is_item = value_exists(path->item);
    if (style == SCHEMA_PATH_FIELDS && !type_is_go_struct(path->holder))
        return;
    if (is_item && style == SCHEMA_PATH_KEYS && path->holder->list_kind != LIST_ATOMIC) {
        go_format_item_key(out, path->holder, path->item);
    } else if (is_item) {
        buf_printf(out, "[%zu]", path->index);
    } else {
        if (path->parent || style == SCHEMA_PATH_KEYS || style == SCHEMA_PATH_INDEXES)
            buf_add_char(out, '.');
        buf_add(out, path->name);
    }
}

void go_format_type(Buf *out, const SchemaType *type) {
    if (type->go_name.len > 0) {
        buf_add(out, type->go_name);
    } else if (type_is_go_struct(type)) {
        buf_add(out, str_skip(type->name, str_find_char(type->name, '.') + 1));
    } else if (type->shape == SHAPE_LIST) {
        buf_add_cstr(out, "[]");
        go_format_type(out, type->items);
    } else if (type->shape == SHAPE_OBJECT) {
        buf_add_cstr(out, "map[string]");
        go_format_type(out, type->others);
    } else {
        buf_add_cstr(out, "v1.JSON");
    }
}

// One piece of Go's layout for a time.
typedef struct {
    const char *layout;
    size_t min_digits, max_digits; // none for a literal
    uint64_t low, high;
    const char *unit;
} TimePiece;

// clang-format off
static const TimePiece time_pieces[] = {
    {"2006", 4, 4, 0, 9999},       {"-"},
    {"01", 2, 2, 1, 12, "month"},  {"-"},
    {"02", 2, 2, 0, 99},           {"T"},
    {"15", 1, 2, 0, 23, "hour"},   {":"},
    {"04", 2, 2, 0, 59, "minute"}, {":"},
    {"05", 2, 2, 0, 59, "second"},
};
// clang-format on

static size_t count_digits(Str text, size_t most) {
    return str_take_digits(&text, most).len;
}

static void add_unparsable(Buf *out, Str rest, const char *piece, bool with_microseconds) {
    buf_printf(out, " as \"2006-01-02T15:04:05%sZ07:00\": cannot parse ",
               with_microseconds ? ".000000" : "");
    utf8_add_quoted(out, rest);
    buf_printf(out, " as \"%s\"", piece);
}

// Adds the error for a mistake after the seconds: in the fraction, the time zone or the day.
static void add_bad_time_tail(Buf *out, Str rest, bool with_microseconds) {
    bool has_point = str_has_prefix(rest, STR(".")) || str_has_prefix(rest, STR(","));
    size_t digits =
        has_point ? count_digits(str_skip(rest, 1), with_microseconds ? 6 : SIZE_MAX) : 0;
    if (with_microseconds && digits < 6) {
        add_unparsable(out, rest, ".000000", true);
        return;
    }
    rest = str_skip(rest, digits ? digits + 1 : 0);
    bool has_offset =
        rest.len >= 6 && (rest.ptr[0] == '+' || rest.ptr[0] == '-') && rest.ptr[3] == ':';
    Str extra = str_skip(rest, has_offset ? 6 : 1);
    if (!has_offset && !str_has_prefix(rest, STR("Z"))) {
        add_unparsable(out, rest, "Z07:00", with_microseconds);
    } else if (has_offset && str_compare(str_slice(rest, 1, 3), STR("24")) > 0) {
        buf_add_cstr(out, ": time zone offset hour out of range");
    } else if (has_offset && str_compare(str_slice(rest, 4, 6), STR("60")) > 0) {
        buf_add_cstr(out, ": time zone offset minute out of range");
    } else if (extra.len > 0) {
        buf_add_cstr(out, ": extra text: ");
        utf8_add_quoted(out, extra);
    } else {
        buf_add_cstr(out, ": day out of range");
    }
}

void go_format_time_error(Buf *out, Str text, bool with_microseconds) {
    buf_add_cstr(out, "parsing time ");
    utf8_add_quoted(out, text);
    for (size_t i = 0; i < COUNT_OF(time_pieces); i++) {
        const TimePiece *piece = &time_pieces[i];
        Str digits = str_slice(text, 0, count_digits(text, piece->max_digits));
        if (piece->max_digits ? digits.len < piece->min_digits
                              : !str_take_prefix(&text, str_from(piece->layout))) {
            add_unparsable(out, text, piece->layout, with_microseconds);
            return;
        }
        uint64_t number;
        if (number_parse_uint(digits, 10, &number) &&
            (number < piece->low || number > piece->high)) {
            buf_printf(out, ": %s out of range", piece->unit);
            return;
        }
        text = str_skip(text, digits.len);
    }
    add_bad_time_tail(out, text, with_microseconds);
}

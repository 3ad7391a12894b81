#include "report/changes.h"

#include "base/number.h"
#include "base/utf8.h"
#include "data/build.h"
#include "data/pointer.h"
#include "data/yaml.h"

static bool is_plain_key(Str key) {
    for (size_t i = 0; i < key.len; i++) {
        char c = key.ptr[i];
        if (!char_is_alpha(c) && !char_is_digit(c) && c != '_' && c != '-')
            return false;
    }
    return key.len > 0;
}

// Writes a JSON Pointer to `path` in dotted notation, and returns the part of `value` it points at.
static Value follow(Arena *arena, Value value, Str pointer, Buf *path) {
    for (bool more = str_take_prefix(&pointer, STR("/")); more;) {
        Str step;
        more = str_cut(pointer, '/', &step, &pointer);
        step = pointer_unescape(arena, step);
        uint64_t index;
        if (value.kind == VALUE_LIST && number_parse_uint(step, 10, &index)) {
            buf_printf(path, "[%.*s]", STR_ARG(step));
            value = value_at(value, index);
            continue;
        }
        if (is_plain_key(step))
            buf_printf(path, "%s%.*s", path->len ? "." : "", STR_ARG(step));
        else
            buf_printf(path, "[%.*s]", STR_ARG(utf8_quoted(arena, step)));
        value = value_get(value, step);
    }
    return value;
}

static void write_side(Buf *out, Arena *arena, char sign, Str path, Value value) {
    // The value is put under a key, so that the YAML writer decides what fits on the first line.
    Buf yaml = buf_in(arena);
    yaml_write(&yaml, MAP_OF(arena, FIELD("k", value)));
    Str rest = str_skip(buf_str(&yaml), 1);
    for (Str line; str_next_part(&rest, '\n', &line); path = STR("")) {
        buf_printf(out, "  %c %.*s", sign, STR_ARG(path));
        utf8_add_printable(out, line);
        buf_add_char(out, '\n');
    }
}

void changes_write(Buf *out, Arena *scratch, Value before, Value patch) {
    for (size_t i = 0; i < value_item_count(patch); i++) {
        Value operation = patch.items[i];
        Buf path = buf_in(scratch);
        // diff_patch never shifts an item that it touches later, so `before` has each old value.
        Value old = follow(scratch, before, value_text(operation, "path"), &path);
        Str op = value_text(operation, "op");
        if (!str_is(op, "add"))
            write_side(out, scratch, '-', buf_str(&path), old);
        if (!str_is(op, "remove"))
            write_side(out, scratch, '+', buf_str(&path), value_field(operation, "value"));
    }
}

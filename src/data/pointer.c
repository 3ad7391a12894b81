#include "data/pointer.h"

#include "base/number.h"

void pointer_add_escaped(Buf *out, Str key) {
    size_t start = 0;
    for (size_t i = 0; i < key.len; i++) {
        if (key.ptr[i] != '~' && key.ptr[i] != '/')
            continue;
        buf_add(out, str_slice(key, start, i));
        buf_add(out, key.ptr[i] == '~' ? STR("~0") : STR("~1"));
        start = i + 1;
    }
    buf_add(out, str_skip(key, start));
}

Str pointer_unescape(Arena *arena, Str step) {
    if (str_find_char(step, '~') == STR_NPOS)
        return step;
    Buf out = buf_in(arena);
    for (size_t i = 0; i < step.len; i++) {
        char c = step.ptr[i];
        if (c == '~' && i + 1 < step.len && (step.ptr[i + 1] == '0' || step.ptr[i + 1] == '1'))
            c = step.ptr[++i] == '0' ? '~' : '/';
        buf_add_char(&out, c);
    }
    return buf_str(&out);
}

Value pointer_get(Arena *arena, Value root, Str pointer) {
    Str step;
    bool more = str_cut(pointer, '/', &step, &pointer);
    if (step.len > 0)
        return NO_VALUE;
    while (more) {
        more = str_cut(pointer, '/', &step, &pointer);
        uint64_t index;
        if (root.kind == VALUE_LIST && number_parse_uint(step, 10, &index))
            root = value_at(root, index);
        else
            root = value_get(root, pointer_unescape(arena, step));
    }
    return root;
}

// Makes names that the API server accepts from those that other engines do.
#include "policy/convert/internal.h"

#include "data/scalar/names.h"

// These leave room for a number after the name.
#define MAX_OBJECT_NAME_BYTES 240
#define MAX_CONDITION_NAME_BYTES 54

// Keeps the letters and digits. A run of anything else between them becomes one '.' or '-'.
static Str simplify(Arena *arena, Str wanted, size_t limit, const char *fallback) {
    Buf name = buf_in(arena);
    char separator = 0;
    for (size_t i = 0; i < wanted.len && name.len + 2 <= limit; i++) {
        char c = char_lower(wanted.ptr[i]);
        if (!char_is_alpha(c) && !char_is_digit(c)) {
            separator = c == '.' || c == '/' || separator == '.' ? '.' : '-';
            continue;
        }
        if (separator && name.len > 0)
            buf_add_char(&name, separator);
        buf_add_char(&name, c);
        separator = 0;
    }
    return name.len > 0 ? buf_str(&name) : str_from(fallback);
}

static Str claim(MapBuilder *taken, Str base) {
    int64_t count = value_int_or(map_find(taken, value_string(base)), 0);
    Str name = base;
    while (value_exists(map_find(taken, value_string(name))) && !taken->arena->exhausted)
        name = str_format(taken->arena, "%.*s-%lld", STR_ARG(base), (long long)++count);
    map_put(taken, value_string(name), value_int(1));
    map_put(taken, value_string(base), value_int(count > 0 ? count : 1));
    return name;
}

Str convert_object_name(MapBuilder *taken, Str wanted) {
    return claim(taken, simplify(taken->arena, wanted, MAX_OBJECT_NAME_BYTES, "policy"));
}

Str convert_condition_name(MapBuilder *taken, Str wanted) {
    bool is_valid =
        wanted.len <= MAX_CONDITION_NAME_BYTES && !names_problem(NAME_QUALIFIED, wanted);
    return claim(taken,
                 is_valid ? wanted
                          : simplify(taken->arena, wanted, MAX_CONDITION_NAME_BYTES, "condition"));
}

#include "controller/registration/group_name.h"

#include "data/value_digest.h"

#define DIGEST_DIGITS 10
#define CONTENT_DIGITS 7
#define NONCE_DIGITS 5
#define MERGED "wide-"
#define REVISION "-r"

Str group_name_key(Arena *arena, bool fails_closed, bool is_merged, Value key) {
    Str digest = value_digest(arena, key, DIGEST_DIGITS);
    return str_format(arena, "%s%s%.*s", fails_closed ? "fail-" : "ignore-",
                      is_merged ? MERGED : "", STR_ARG(digest));
}

static Str append_digest(Arena *arena, Str name, const char *separator, Value value,
                         size_t digits) {
    Str digest = value_digest(arena, value, digits);
    return str_format(arena, "%.*s%s%.*s", STR_ARG(name), separator, STR_ARG(digest));
}

Str group_name_base(Arena *arena, Str key, Value members) {
    return append_digest(arena, key, "-", members, DIGEST_DIGITS);
}

Str group_name_with_content(Arena *arena, Str base, Value content) {
    return append_digest(arena, base, REVISION, content, CONTENT_DIGITS);
}

Str group_name_with_nonce(Arena *arena, Str with_content, Value nonce) {
    return append_digest(arena, with_content, "", nonce, NONCE_DIGITS);
}

Str group_name_base_of(Str name) {
    return str_slice(name, 0, str_find(name, STR(REVISION)));
}

Str group_name_key_of(Str name) {
    Str base = group_name_base_of(name);
    return str_slice(base, 0, str_find_last_char(base, '-'));
}

Str group_name_content_of(Str name) {
    return str_slice(name, 0, group_name_base_of(name).len + strlen(REVISION) + CONTENT_DIGITS);
}

bool group_name_fails_closed(Str name) {
    return str_has_prefix(name, STR("fail-"));
}

bool group_name_is_merged(Str name) {
    return str_contains(name, STR("-" MERGED));
}

static bool take_digits(Str *rest, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (i >= rest->len || !rest->ptr[i] || !strchr("0123456789abcdef", rest->ptr[i]))
            return false;
    *rest = str_skip(*rest, count);
    return true;
}

bool group_name_is_well_formed(Str name) {
    if (!str_take_prefix(&name, STR("fail-")) && !str_take_prefix(&name, STR("ignore-")))
        return false;
    str_take_prefix(&name, STR(MERGED));
    if (!take_digits(&name, DIGEST_DIGITS) || !str_take_prefix(&name, STR("-")) ||
        !take_digits(&name, DIGEST_DIGITS))
        return false;
    if (str_take_prefix(&name, STR(REVISION)) && !take_digits(&name, CONTENT_DIGITS + NONCE_DIGITS))
        return false;
    return name.len == 0;
}

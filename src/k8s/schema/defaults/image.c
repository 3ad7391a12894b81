#include "k8s/schema/defaults/image.h"

#define MAX_REPOSITORY_PATH 255

static bool is_all_of(Str text, Str alphabet) {
    for (size_t i = 0; i < text.len; i++) {
        if (str_find_char(alphabet, text.ptr[i]) == STR_NPOS)
            return false;
    }
    return text.len > 0;
}

static bool is_hex(Str text, size_t length) {
    return text.len == length && is_all_of(text, STR("0123456789abcdef"));
}

static bool is_digest(Str digest) {
    Str algorithm, hex;
    str_cut(digest, ':', &algorithm, &hex);
    return (str_is(algorithm, "sha256") && is_hex(hex, 64)) ||
           (str_is(algorithm, "sha384") && is_hex(hex, 96)) ||
           (str_is(algorithm, "sha512") && is_hex(hex, 128));
}

static bool is_word_char(char c, bool any_case) {
    return char_is_digit(c) || (char_is_alpha(c) && (any_case || c == char_lower(c)));
}

// Whether `text` is words with one separator between each two.
static bool is_joined_words(Str text, bool is_host) {
    for (size_t at = 0;;) {
        size_t start = at;
        while (at < text.len && is_word_char(text.ptr[at], is_host))
            at++;
        if (at == start || at == text.len)
            return at > start;
        for (start = at; at < text.len && !is_word_char(text.ptr[at], is_host);)
            at++;
        Str separator = str_slice(text, start, at);
        bool in_paths = str_is(separator, "/") || str_is(separator, "_") || str_is(separator, "__");
        if (!str_is(separator, ".") && !is_all_of(separator, STR("-")) && (is_host || !in_paths))
            return false;
    }
}

static bool is_registry(Str text) {
    size_t colon = str_find_last_char(text, ':');
    if (colon != STR_NPOS && is_all_of(str_skip(text, colon + 1), STR("0123456789")))
        text = str_slice(text, 0, colon);
    if (str_take_prefix(&text, STR("[")))
        return str_take_suffix(&text, STR("]")) && is_all_of(text, STR("0123456789abcdefABCDEF:"));
    return is_joined_words(text, true);
}

static bool is_repository(Str name) {
    Str first, path;
    if (!str_cut(name, '/', &first, &path))
        return is_joined_words(name, false) && name.len + strlen("library/") <= MAX_REPOSITORY_PATH;
    bool names_host = str_contains(first, STR(".")) || str_contains(first, STR(":")) ||
                      str_is(first, "localhost") || !is_joined_words(first, false);
    if (!names_host || !is_registry(first))
        path = name;
    return is_joined_words(path, false) && path.len <= MAX_REPOSITORY_PATH;
}

bool image_is_latest(Str image) {
    Str name, digest;
    bool has_digest = str_cut(image, '@', &name, &digest);
    bool has_tag = str_take_suffix(&name, STR(":latest"));
    // Sixty-four hex digits are an image ID, which is not a valid reference.
    if (is_hex(image, 64) || (has_digest && !(has_tag && is_digest(digest))))
        return false;
    return is_repository(name);
}

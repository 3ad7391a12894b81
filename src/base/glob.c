// A pattern is a head, a tail, and the segments between its stars. Each segment can take its first
// occurrence, since a later one only leaves less text for the rest. So nothing is tried twice.
#include "base/glob.h"

#include "base/utf8.h"

bool glob_has_wildcards(Str pattern) {
    return str_find_char(pattern, '*') != STR_NPOS || str_find_char(pattern, '?') != STR_NPOS;
}

// Removes what `segment`, which has no star, matches at the start of *text.
static bool take_head(Str segment, Str *text) {
    size_t at = 0;
    for (size_t i = 0; i < segment.len; i++) {
        if (at == text->len)
            return false;
        if (segment.ptr[i] == '?')
            utf8_next(*text, &at);
        else if (segment.ptr[i] != text->ptr[at++])
            return false;
    }
    *text = str_skip(*text, at);
    return true;
}

static bool is_continuation(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static bool take_tail(Str segment, Str *text) {
    for (size_t i = segment.len; i-- > 0;) {
        if (text->len == 0)
            return false;
        char last = text->ptr[--text->len];
        if (segment.ptr[i] != '?' && segment.ptr[i] != last)
            return false;
        while (segment.ptr[i] == '?' && text->len > 0 && is_continuation(text->ptr[text->len]))
            text->len--;
    }
    return true;
}

// Removes everything up to the end of the first occurrence of `segment`.
static bool take_through(Str segment, Str *text) {
    if (str_find_char(segment, '?') == STR_NPOS) {
        size_t at = str_find(*text, segment);
        if (at != STR_NPOS)
            *text = str_skip(*text, at + segment.len);
        return at != STR_NPOS;
    }
    while (text->len >= segment.len) {
        if (take_head(segment, text))
            return true;
        size_t next = 0;
        utf8_next(*text, &next);
        *text = str_skip(*text, next);
    }
    return false;
}

static Str between_stars(Str pattern) {
    size_t first = str_find_char(pattern, '*');
    return first == STR_NPOS ? STR("")
                             : str_slice(pattern, first + 1, str_find_last_char(pattern, '*'));
}

bool glob_matches(Str pattern, Str text) {
    size_t first = str_find_char(pattern, '*');
    if (!take_head(str_slice(pattern, 0, first), &text))
        return false;
    if (first == STR_NPOS)
        return text.len == 0;
    if (!take_tail(str_skip(pattern, str_find_last_char(pattern, '*') + 1), &text))
        return false;
    for (Str rest = between_stars(pattern), segment; str_next_part(&rest, '*', &segment);)
        if (!take_through(segment, &text))
            return false;
    return true;
}

uint64_t glob_cost(Str pattern, Str text) {
    Str middle = between_stars(pattern);
    uint64_t passes = str_find_char(middle, '?') != STR_NPOS ? middle.len : middle.len > 0;
    return 1 + pattern.len + passes * text.len;
}

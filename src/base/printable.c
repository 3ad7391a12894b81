#include "base/printable.h"

#include "base/utf8.h"

// A webhook can put megabytes in a message.
#define MAX_TEXT 1500

Str str_printable(Arena *arena, Str text) {
    Buf out = buf_in(arena);
    size_t end = utf8_offset(text, MAX_TEXT);
    utf8_add_printable(&out, str_slice(text, 0, end));
    buf_add_cstr(&out, end < text.len ? "..." : "");
    return buf_str(&out);
}

static bool is_plain_word(Str word) {
    for (size_t i = 0; i < word.len; i++) {
        char c = word.ptr[i];
        if (!char_is_alpha(c) && !char_is_digit(c) && (c == '\0' || !strchr("_-./:=,@+", c)))
            return false;
    }
    return word.len > 0 && word.ptr[0] != '='; // zsh expands a leading '='
}

void shell_add_word(Buf *out, Str word) {
    if (is_plain_word(word)) {
        buf_add(out, word);
        return;
    }
    buf_add_char(out, '\'');
    for (bool more = true; more;) {
        Str part;
        more = str_cut(word, '\'', &part, &word);
        utf8_add_printable(out, part);
        buf_add_cstr(out, more ? "'\\''" : "'");
    }
}

void str_vec_add_unique(Arena *arena, StrVec *texts, Str text) {
    if (text.len && !str_vec_has(texts, text))
        (void)VEC_PUSH(arena, texts, text);
}

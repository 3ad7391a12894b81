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

// A word may be JSON, which kubectl reads as YAML if it is a list. Both have the escape \u, but
// they have none in common for a character beyond U+FFFF, so the shell makes that from its bytes.
static void add_quoted_character(Buf *out, uint32_t c, Str bytes) {
    if (c == '\'') {
        buf_add_cstr(out, "'\\''");
    } else if (c == 0x7F) {
        buf_add_cstr(out, "\\u007f");
    } else if (c > 0xFFFF && !utf8_is_printable(c)) {
        buf_add_cstr(out, "'\"$(printf '");
        for (size_t i = 0; i < bytes.len; i++)
            buf_printf(out, "\\%o", (unsigned char)bytes.ptr[i]);
        buf_add_cstr(out, "')\"'");
    } else {
        utf8_add_printable(out, bytes);
    }
}

void shell_add_word(Buf *out, Str word) {
    if (is_plain_word(word)) {
        buf_add(out, word);
        return;
    }
    buf_add_char(out, '\'');
    for (size_t at = 0; at < word.len;) {
        size_t start = at;
        uint32_t c = utf8_next(word, &at);
        add_quoted_character(out, c, str_slice(word, start, at));
    }
    buf_add_char(out, '\'');
}

void str_vec_add_unique(Arena *arena, StrVec *texts, Str text) {
    if (text.len && !str_vec_has(texts, text))
        (void)VEC_PUSH(arena, texts, text);
}

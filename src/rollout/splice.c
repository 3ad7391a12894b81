#include "rollout/splice.h"

#include "data/yaml.h"

#define SEPARATOR "---"

static size_t line_start(Str text, size_t at) {
    size_t before = str_find_last_char(str_slice(text, 0, at), '\n');
    return before == STR_NPOS ? 0 : before + 1;
}

static bool is_separator(Str text, size_t at) {
    return str_has_prefix(str_skip(text, at), STR(SEPARATOR));
}

// The lines between the separators around the document. NO_SPAN unless it is a block that starts in
// the first column, since only such a document is sure to be alone there.
static Span own_lines(Node document) {
    Str text = document.span.source->text;
    size_t start = document.span.start;
    if (start != line_start(text, start) || str_has_prefix(str_skip(text, start), STR("{")) ||
        str_has_prefix(str_skip(text, start), STR("-")))
        return NO_SPAN;
    size_t length = str_find(str_skip(text, start), STR("\n" SEPARATOR));
    size_t end = length == STR_NPOS ? text.len : start + length + 1;
    while (start > 0 && !is_separator(text, line_start(text, start - 1)))
        start = line_start(text, start - 1);
    return (Span){document.span.source, start, end - start};
}

// A block scalar at the very end of a file has no line break, and would gain one before a
// separator.
static bool can_be_followed(Str text) {
    return str_has_suffix(text, STR("\n")) ||
           (!str_contains(text, STR("|")) && !str_contains(text, STR(">")));
}

Str splice_document_text(Arena *arena, Node document) {
    Str lines = span_text(own_lines(document));
    Buf text = buf_in(arena);
    if (lines.len > 0 && can_be_followed(lines))
        buf_add(&text, lines);
    else
        yaml_write(&text, document.value);
    buf_add_cstr(&text, str_has_suffix(buf_str(&text), STR("\n")) ? "" : "\n");
    return buf_str(&text);
}

static void append(Buf *out, Str text) {
    buf_add_cstr(out, text.len > 0 && out->len > 0 ? SEPARATOR "\n" : "");
    buf_add(out, text);
}

Str splice_file(Arena *arena, const NodeVec *documents, const Value *texts, const StrVec *added) {
    Buf out = buf_in(arena);
    for (size_t i = 0; i < documents->len; i++)
        append(&out, value_is_set(texts[i]) ? value_str(texts[i])
                                            : splice_document_text(arena, documents->items[i]));
    for (size_t i = 0; i < added->len; i++)
        append(&out, added->items[i]);
    Span first = documents->len > 0 ? own_lines(documents->items[0]) : NO_SPAN;
    Str header =
        first.source && out.len > 0 ? str_slice(first.source->text, 0, first.start) : STR("");
    return str_concat(arena, header, buf_str(&out));
}

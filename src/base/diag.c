#include "base/diag.h"

#include "base/utf8.h"

#include <stdio.h>

// How many code points of a long line are shown on each side of the error.
#define CONTEXT 100

// source_index records a position at intervals of this many bytes.
#define MARK_STEP (4 * KIB)

// `text` may begin or end inside a code point, which is counted at its first byte.
static SourcePosition position_after(SourcePosition position, Str text) {
    for (size_t at; (at = str_find_char(text, '\n')) != STR_NPOS; text = str_skip(text, at + 1))
        position = (SourcePosition){position.line + 1, 1};
    for (size_t i = 0; i < text.len; i++)
        position.column += (text.ptr[i] & 0xC0) != 0x80;
    return position;
}

bool source_index(Arena *arena, Source *source) {
    size_t count = source->text.len / MARK_STEP + 1;
    SourcePosition *marks = ARENA_RAW(arena, SourcePosition, count);
    if (!marks)
        return false;
    marks[0] = (SourcePosition){1, 1};
    for (size_t i = 1; i < count; i++)
        marks[i] = position_after(marks[i - 1],
                                  str_slice(source->text, (i - 1) * MARK_STEP, i * MARK_STEP));
    source->marks = marks;
    return true;
}

SourcePosition span_position(Span span) {
    const Source *source = span.source;
    if (!source)
        return (SourcePosition){0};
    size_t mark = source->marks ? size_min(span.start, source->text.len) / MARK_STEP : 0;
    return position_after(mark ? source->marks[mark] : (SourcePosition){1, 1},
                          str_slice(source->text, mark * MARK_STEP, span.start));
}

// Formats into a temporary buffer first, because the arguments may point into `out`.
PRINTF_LIKE(3, 0)
static void format_into(char *out, size_t size, const char *format, va_list args) {
    char text[sizeof(Diag)];
    int len = vsnprintf(text, size, format, args);
    if (len < 0) {
        text[0] = '\0';
    } else if ((size_t)len >= size) {
        size_t end = size - sizeof "...";
        while (end > 0 && (text[end] & 0xC0) == 0x80)
            end--;
        memcpy(text + end, "...", sizeof "...");
    }
    memcpy(out, text, strlen(text) + 1);
}

void diag_set_code(Diag *diag, DiagCode code, Span span, const char *format, ...) {
    va_list args;
    va_start(args, format);
    diag->code = code;
    diag->span = span;
    format_into(diag->message, sizeof diag->message, format, args);
    va_end(args);
}

void diag_set_fix(Diag *diag, const char *format, ...) {
    va_list args;
    va_start(args, format);
    format_into(diag->fix, sizeof diag->fix, format, args);
    va_end(args);
}

static void add_location(Buf *out, Span span) {
    SourcePosition position = span_position(span);
    utf8_add_printable(out, span.source->name);
    buf_printf(out, ":%zu:%zu: ", position.line, position.column);
}

// Returns the number of columns written.
static size_t add_source_text(Buf *out, Str text) {
    size_t start = out->len;
    for (Str part; text.len > 0;) {
        bool tab = str_cut(text, '\t', &part, &text);
        utf8_add_printable(out, part);
        buf_add_cstr(out, tab ? " " : "");
    }
    return utf8_count(str_skip(buf_str(out), start));
}

static Str first_code_points(Str s, size_t count) {
    return str_slice(s, 0, utf8_offset(s, count));
}

static void add_excerpt(Buf *out, Span span) {
    // Look only a little further than can be shown, because a whole JSON file may be one line.
    const size_t reach = 8 * (size_t)CONTEXT;
    Str text = span.source->text, rest, unused;
    Str before = str_slice(text, span.start - size_min(span.start, reach), span.start);
    size_t newline = str_find_last_char(before, '\n');
    before = newline == STR_NPOS ? before : str_skip(before, newline + 1);
    str_cut(str_slice(text, span.start, span.start + reach), '\n', &rest, &unused);
    size_t hidden = utf8_count(before) - size_min(utf8_count(before), CONTEXT);
    Str shown = first_code_points(rest, CONTEXT);

    size_t start = out->len;
    buf_printf(out, "  %zu ", span_position(span).line);
    size_t gutter = out->len - start;
    buf_add(out, STR("| "));
    size_t indent = add_source_text(out, hidden ? STR("...") : STR(""));
    indent += add_source_text(out, str_skip(before, utf8_offset(before, hidden)));
    size_t width = add_source_text(out, str_slice(shown, 0, span.len));
    add_source_text(out, str_skip(shown, span.len));
    buf_add_cstr(out, shown.len < rest.len ? "...\n" : "\n");

    buf_add_repeat(out, ' ', gutter);
    buf_add(out, STR("| "));
    buf_add_repeat(out, ' ', indent);
    buf_add_char(out, '^');
    buf_add_repeat(out, '~', width ? width - 1 : 0);
    buf_add_char(out, '\n');
}

// A message may have several lines, but no other control character.
static void add_lines(Buf *out, const char *text) {
    Str rest = str_from(text);
    for (Str line; str_next_part(&rest, '\n', &line);) {
        utf8_add_printable(out, line);
        buf_add_cstr(out, rest.len ? "\n  " : "");
    }
    buf_add_char(out, '\n');
}

void diag_render(Buf *out, const Diag *diag, const char *severity) {
    if (diag->span.source)
        add_location(out, diag->span);
    else
        buf_add(out, STR("usher: "));
    buf_printf(out, "%s: ", severity);
    add_lines(out, diag->message);
    if (diag->span.source)
        add_excerpt(out, diag->span);
    if (diag->fix[0]) {
        buf_add(out, STR("  fix: "));
        add_lines(out, diag->fix);
    }
}

void diag_render_brief(Buf *out, const Diag *diag) {
    if (diag->span.source)
        add_location(out, diag->span);
    utf8_add_printable(out, str_from(diag->message));
    if (diag->fix[0]) {
        buf_add(out, STR(" ("));
        utf8_add_printable(out, str_from(diag->fix));
        buf_add_char(out, ')');
    }
}

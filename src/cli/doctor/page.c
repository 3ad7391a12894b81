#include "cli/doctor/page.h"

#include "base/utf8.h"
#include "host/environment.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define LABEL_WIDTH 12
#define MIN_WIDTH 60
#define MAX_WIDTH 120

DoctorTextStyle doctor_text_style(void) {
    struct winsize size = {0};
    if (!isatty(STDOUT_FILENO))
        return (DoctorTextStyle){0};
    bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col >= MIN_WIDTH;
    return (DoctorTextStyle){!environment_get("NO_COLOR").len &&
                                 !str_is(environment_get("TERM"), "dumb"),
                             is_known ? size_min(size.ws_col, MAX_WIDTH) : 0};
}

void page_paint(const DoctorPage *page, const char *colour, Str text) {
    if (page->style.colour && colour)
        buf_printf(page->out, "\033[%sm%.*s\033[0m", colour, STR_ARG(text));
    else
        buf_add(page->out, text);
}

// Writes word-wrapped text. The caller has already written `indent` columns of the first line.
static void write_folded(const DoctorPage *page, size_t indent, Str text) {
    size_t column = indent;
    for (Str word; str_next_part(&text, ' ', &word);) {
        size_t width = utf8_count(word);
        if (column > indent && page->style.width && column + 1 + width > page->style.width) {
            buf_add_char(page->out, '\n');
            buf_add_repeat(page->out, ' ', column = indent);
        } else if (column > indent) {
            buf_add_char(page->out, ' ');
            column++;
        }
        buf_add(page->out, word);
        column += width;
    }
    buf_add_char(page->out, '\n');
}

void page_write_label(const DoctorPage *page, const char *label) {
    buf_add_cstr(page->out, "  ");
    page_paint(page, label[0] ? PAGE_DIM : NULL, str_from(label));
    buf_add_repeat(page->out, ' ', LABEL_WIDTH - 2 - strlen(label));
}

void page_write_labelled(const DoctorPage *page, const char *label, Str text) {
    page_write_label(page, label);
    write_folded(page, LABEL_WIDTH, text);
}

Str page_join(const DoctorPage *page, const StrVec *items, size_t shown, size_t total) {
    Arena *arena = page->report->arena;
    Str first = str_join(arena, &(StrVec){items->items, shown}, ", ");
    return total > shown ? str_format(arena, "%.*s and %zu more", STR_ARG(first), total - shown)
                         : first;
}

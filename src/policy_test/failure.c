#include "policy_test/failure.h"

#include "base/utf8.h"
#include "data/diff.h"
#include "report/changes.h"

void test_failure_add(TestFailures *failures, Node at, Str details, const char *format, ...) {
    Buf raw = buf_in(failures->arena), summary = buf_in(failures->arena);
    va_list args;
    va_start(args, format);
    buf_vprintf(&raw, format, args);
    va_end(args);
    utf8_add_printable(&summary, buf_str(&raw));
    (void)VEC_PUSH(failures->arena, &failures->list,
                   (TestFailure){span_position(at.key_span).line, buf_str(&summary), details});
}

Str test_indented(Arena *arena, Str text) {
    Buf out = buf_in(arena);
    for (Str line; str_next_part(&text, '\n', &line);) {
        buf_add_cstr(&out, "  ");
        utf8_add_printable(&out, line);
        buf_add_char(&out, '\n');
    }
    return buf_str(&out);
}

Str test_difference(Arena *arena, Value expected, Value actual) {
    Buf out = buf_in(arena);
    changes_write(&out, arena, expected, diff_patch(arena, expected, actual));
    return buf_str(&out);
}

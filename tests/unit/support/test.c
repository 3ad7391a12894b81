#include "support/test.h"

#include "data/documents.h"
#include "data/json.h"

Arena *test_arena(void) {
    static Arena arena = {.limit = 2048 * MIB};
    return &arena;
}

Value test_json(const char *text) {
    Value value = NO_VALUE;
    Diag diag = {0};
    if (!json_parse_text(test_arena(), str_copy(test_arena(), str_from(text)), &value, &diag))
        fail_msg("%s: %s", diag.message, text);
    return value;
}

NodeVec test_documents(const char *text) {
    NodeVec documents = {0};
    Diag diag = {0};
    if (!documents_read(test_arena(), STR("test.yaml"), str_from(text), DOCUMENTS_AS_WRITTEN,
                        &documents, &diag)) {
        Buf message = buf_in(test_arena());
        diag_render(&message, &diag, "error");
        fail_msg("%s", buf_cstr(&message));
    }
    return documents;
}

Value test_yaml(const char *text) {
    NodeVec documents = test_documents(text);
    return documents.len > 0 ? documents.items[0].value : value_null();
}

void expect_text(const char *what, Str got, const char *want) {
    if (!str_is(got, want))
        fail_msg("%s\n   got: %.*s\n  want: %s", what, STR_ARG(got), want);
}

void expect_contains(const char *what, Str got, const char *part) {
    if (!str_contains(got, str_from(part)))
        fail_msg("%s\n      got: %.*s\n  lacking: %s", what, STR_ARG(got), part);
}

static const char *describe(Value value) {
    return value_exists(value) ? json_text(test_arena(), value).ptr : "(absent)";
}

void expect_value(const char *what, Value got, Value want) {
    if (!value_equal(got, want))
        fail_msg("%s\n   got: %s\n  want: %s", what, describe(got), describe(want));
}

void expect_json(const char *what, Value got, const char *want_json) {
    expect_value(what, got, test_json(want_json));
}

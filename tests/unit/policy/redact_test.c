// The search for a Secret's data in messages, objects and patches. The tests of traces cover the
// taint of expressions.
#include "policy/redact.h"
#include "support/test.h"

// In base64, "hunter2" and "hunter2 \"long\"".
#define SECRET                                                                                     \
    "{metadata: {name: db, annotations: {note: kept, " LAST_APPLIED_ANNOTATION ": a copy}}, "      \
    "data: {a: aHVudGVyMg==, b: aHVudGVyMiAibG9uZyI=}, stringData: {c: plain text, d: ab}}"

static Redactor redactor_of_secret(void) {
    Redactor redactor = {test_arena()};
    redactor_add(&redactor, test_yaml("[" SECRET "]"));
    return redactor;
}

static void secret_texts_are_replaced_in_messages(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"encoded aHVudGVyMg==!", "encoded (hidden)!"},
        {"decoded hunter2, hunter2", "decoded (hidden), (hidden)"},
        {"the longer first: hunter2 \"long\"", "the longer first: (hidden)"},
        {"as JSON: hunter2 \\\"long\\\"", "as JSON: (hidden)"},
        {"a copy, plain text", "(hidden), (hidden)"},
        {"db is kept, and ab is too short", "db is kept, and ab is too short"},
    };
    Redactor redactor = redactor_of_secret();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(cases[i][0], redact_text(&redactor, str_from(cases[i][0])), cases[i][1]);
}

static void a_secret_keeps_only_its_keys_and_metadata(void **state) {
    (void)state;
    expect_value(
        "secret", redact_value(&(Redactor){test_arena()}, test_yaml(SECRET), SECRECY_OBJECT),
        test_yaml("{metadata: {name: db, annotations: {note: kept, " LAST_APPLIED_ANNOTATION
                  ": (hidden)}}, "
                  "data: {a: (hidden), b: (hidden)}, stringData: {c: (hidden), d: (hidden)}}"));
}

static void a_patch_is_redacted_by_path_and_by_text(void **state) {
    (void)state;
    Redactor redactor = redactor_of_secret();
    Value patch = test_yaml("[{path: /data/new, value: x}, {path: /stringData, value: {k: x}}, "
                            "{path: /metadata/labels/l, value: is-hunter2}, {path: /data/a}]");
    expect_value(
        "of a Secret", redact_patch(&redactor, patch, SECRECY_OBJECT),
        test_yaml("[{path: /data/new, value: (hidden)}, {path: /stringData, value: {k: (hidden)}}, "
                  "{path: /metadata/labels/l, value: is-(hidden)}, {path: /data/a}]"));
    expect_value("of another kind", redact_patch(&redactor, patch, SECRECY_NONE),
                 test_yaml("[{path: /data/new, value: x}, {path: /stringData, value: {k: x}}, "
                           "{path: /metadata/labels/l, value: is-(hidden)}, {path: /data/a}]"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secret_texts_are_replaced_in_messages),
        cmocka_unit_test(a_secret_keeps_only_its_keys_and_metadata),
        cmocka_unit_test(a_patch_is_redacted_by_path_and_by_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

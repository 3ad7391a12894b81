#include "data/build.h"
#include "data/documents.h"
#include "rollout/splice.h"
#include "support/test.h"

static NodeVec read_all(Str text) {
    NodeVec documents = {0};
    assert_true(documents_read(test_arena(), STR("f"), text, DOCUMENTS_FLATTEN_LISTS, &documents,
                               &(Diag){0}));
    return documents;
}

// The first document is kept, the second removed, and one is added.
static void the_other_documents_keep_their_text_or_else_their_value(void **state) {
    (void)state;
    static const struct {
        const char *file, *want;
    } rows[] = {
        {"# own\na: 1 # why\n---\n# gone\nb: 2\n", "# own\na: 1 # why\n---\nc: 3\n"},
        {"# licence\n---\na: 1\n--- # next\nb: 2", "# licence\n---\na: 1\n---\nc: 3\n"},
        {"a: 1\r\n---\r\nb: 2\r\n", "a: 1\n---\nc: 3\n"},
        {"a: |\n  ---\n---\nb: 2\n", "a: |\n  ---\n---\nc: 3\n"},
        {"{\"a\": 1}\n{\"b\": 2}\n", "a: 1\n---\nc: 3\n"},
        {"{a: 1}\n---\n{b: 2}\n", "a: 1\n---\nc: 3\n"},
        {"kind: List\nitems:\n- {kind: A, a: &x 1}\n- kind: B\n  b: *x\n",
         "kind: A\na: 1\n---\nc: 3\n"},
        {"a: 1\n"},
        {"a: |\n  no line break"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        NodeVec before = read_all(str_from(rows[i].file));
        const Value texts[] = {value_null(), value_cstr("")};
        Str text = splice_file(test_arena(), &before, texts, &(StrVec){&STR("c: 3\n"), 1});
        NodeVec after = read_all(text);
        assert_int_equal(after.len, 2);
        assert_true(value_equal(after.items[0].value, before.items[0].value));
        if (rows[i].want)
            assert_string_equal(text.ptr, rows[i].want);
    }
}

static void a_file_with_no_document_left_is_empty(void **state) {
    (void)state;
    NodeVec documents = read_all(STR("# licence\n---\na: 1\n"));
    const Value texts[] = {value_cstr("")};
    assert_int_equal(splice_file(test_arena(), &documents, texts, &(StrVec){0}).len, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_other_documents_keep_their_text_or_else_their_value),
        cmocka_unit_test(a_file_with_no_document_left_is_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "source/status.h"

#include "data/build.h"
#include "support/test.h"

static Value read_back(Value data) {
    Value entries;
    assert_true(
        status_read(test_arena(), MAP_OF(test_arena(), FIELD("data", data)), &entries, &(Diag){0}));
    return entries;
}

static void what_is_written_reads_back_and_is_put_into_words(void **state) {
    (void)state;
    Arena *arena = test_arena();
    Value entry = test_yaml("{key: 'DeletingPolicy:a', created: 3, wouldDelete: 2, problemCount: 4,"
                            " problems: [{message: refused}]}");
    Value entries = read_back(status_data_make(arena, LIST_OF(arena, entry), value_list(NULL, 0)));
    expect_value("the entry", value_field(entries, "DeletingPolicy:a"), entry);
    expect_text("counts", status_word_counts(arena, entry), "created 3, would delete 2");
    expect_json("problems", status_word_problems(arena, entry),
                "[\"refused\", \"the controller has 3 more problems\"]");
}

static void a_long_status_is_cut_and_keeps_the_policies_that_fail(void **state) {
    (void)state;
    Arena *arena = test_arena();
    ListBuilder list = {.arena = arena};
    for (int i = 0; i < 20000; i++)
        list_add(&list, MAP_OF(arena, FIELD("key", value_string(str_format(arena, "a%d", i))),
                               FIELD("created", value_int(1))));
    list_add(&list, test_yaml("{key: z, problems: [{message: refused}]}"));
    Value data = status_data_make(arena, list_finish(&list), value_list(NULL, 0));
    Str text = value_str(value_field(data, STATUS_DATA_KEY));
    Value entries = read_back(data);
    assert_true(text.len < MIB && value_member_count(entries) < list.len);
    assert_true(value_exists(value_field(entries, "z")));
    expect_contains("the text", text,
                    str_chars(str_format(arena, "\"omittedPolicies\": %zu",
                                         list.len - value_member_count(entries))));
}

static void a_damaged_status_is_an_error_and_a_missing_one_is_empty(void **state) {
    (void)state;
    Value entries;
    Diag diag = {0};
    assert_true(status_read(test_arena(), NO_VALUE, &entries, &diag));
    assert_int_equal(value_member_count(entries), 0);
    Value damaged = test_yaml("{metadata: {namespace: own, name: s}, data: {status.json: '{'}}");
    assert_false(status_read(test_arena(), damaged, &entries, &diag));
    expect_contains("the error", str_from(diag.message), "ConfigMap own/s");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_reads_back_and_is_put_into_words),
        cmocka_unit_test(a_long_status_is_cut_and_keeps_the_policies_that_fail),
        cmocka_unit_test(a_damaged_status_is_an_error_and_a_missing_one_is_empty)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

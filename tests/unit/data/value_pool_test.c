#include "data/value_pool.h"
#include "support/test.h"

static void equal_values_share_one_copy_until_the_last_release(void **state) {
    (void)state;
    ValuePool pool = {0};
    Value first = value_pool_add(&pool, test_yaml("{a: 1, b: [x]}"));
    Value second = value_pool_add(&pool, test_yaml("{b: [x], a: 1}"));
    assert_true(value_same(first, second));
    value_pool_release(&pool, first);
    expect_json("the copy", second, "{\"a\":1,\"b\":[\"x\"]}");
    value_pool_release(&pool, second);
    assert_int_equal(pool.count, 0);
    value_pool_free(&pool);
}

static void lists_share_their_items(void **state) {
    (void)state;
    ValuePool pool = {0};
    Value lists[500];
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        Value items[] = {test_yaml("{same: true}"), value_int((int64_t)i)};
        lists[i] = value_pool_add_list(&pool, value_list(items, 2));
        assert_true(value_same(lists[i].items[0], lists[0].items[0]));
    }
    assert_int_equal(pool.count, 2 * COUNT_OF(lists) + 1);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        value_pool_release(&pool, lists[i]);
    assert_int_equal(pool.count, 0);
    value_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_values_share_one_copy_until_the_last_release),
        cmocka_unit_test(lists_share_their_items),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

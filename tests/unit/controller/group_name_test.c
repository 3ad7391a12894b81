#include "controller/registration/group_name.h"

#include "support/test.h"
#include "webhook/handler.h"

static void a_name_splits_into_the_parts_that_it_was_made_of(void **state) {
    (void)state;
    Arena *arena = test_arena();
    for (int form = 0; form < 4; form++) {
        bool fails_closed = form & 1, is_merged = form & 2;
        Str key = group_name_key(arena, fails_closed, is_merged, value_int(1));
        Str base = group_name_base(arena, key, value_int(2));
        Str content = group_name_with_content(arena, base, value_int(3));
        Str name = group_name_with_nonce(arena, content, value_int(4));
        assert_true(name.len <= WEBHOOK_MAX_GROUP);
        assert_true(str_eq(group_name_key_of(name), key) && str_eq(group_name_key_of(base), key));
        assert_true(str_eq(group_name_base_of(name), base));
        assert_true(str_eq(group_name_base_of(base), base));
        assert_true(str_eq(group_name_content_of(name), content));
        assert_int_equal(group_name_fails_closed(name), fails_closed);
        assert_int_equal(group_name_is_merged(name), is_merged);
        assert_true(group_name_is_well_formed(name) && group_name_is_well_formed(base));
        assert_false(group_name_is_well_formed(key) || group_name_is_well_formed(content));
    }
}

static void other_names_are_not_well_formed(void **state) {
    (void)state;
    static const char *const names[] = {"",
                                        "guard",
                                        "fail-",
                                        "fail-0123456789-012345678",
                                        "fail-0123456789-012345678g",
                                        "open-0123456789-0123456789",
                                        "fail-0123456789-0123456789-r0123456789abc"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_false(group_name_is_well_formed(str_from(names[i])));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_splits_into_the_parts_that_it_was_made_of),
        cmocka_unit_test(other_names_are_not_well_formed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

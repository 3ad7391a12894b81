#include "host/time_zones.h"
#include "support/test.h"

static void keeps_one_copy_of_a_zone(void **state) {
    (void)state;
    Str file = time_zones_find(STR("Asia/Tokyo"));
    assert_true(str_has_prefix(file, STR("TZif")));
    assert_ptr_equal(time_zones_find(STR("./Asia//Tokyo")).ptr, file.ptr);
}

static void finds_only_files_in_the_database(void **state) {
    (void)state;
    static const Str names[] = {STR_INIT(""),
                                STR_INIT("Asia"),
                                STR_INIT("Asia/Nowhere"),
                                STR_INIT("/Asia/Tokyo"),
                                STR_INIT("../zoneinfo/Asia/Tokyo"),
                                STR_INIT("Asia/Tokyo\0x")};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(time_zones_find(names[i]).len, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_one_copy_of_a_zone),
        cmocka_unit_test(finds_only_files_in_the_database),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "controller/background/loop_limiter.h"

#include "support/test.h"

#define START 1000000

static void slows_only_an_object_that_keeps_being_written(void **state) {
    (void)state;
    LoopLimiter limiter = {0};
    uint64_t now = START;
    for (int i = 0; i < 10; i++) {
        assert_int_equal(loop_limiter_delay(&limiter, STR("a"), now), 0);
        assert_int_equal(loop_limiter_remaining(&limiter, STR("a"), now), 0);
        loop_limiter_count(&limiter, STR("a"), STR(""), now);
    }
    static const uint64_t delays[] = {1000, 2000, 4000, 8000, 10000, 10000};
    for (size_t i = 0; i < COUNT_OF(delays); i++) {
        assert_int_equal(loop_limiter_delay(&limiter, STR("a"), now), delays[i]);
        assert_int_equal(loop_limiter_delay(&limiter, STR("b"), now), 0);
        now += delays[i];
        loop_limiter_count(&limiter, STR("a"), STR(""), now);
    }
    now += loop_limiter_remaining(&limiter, STR("a"), now);
    loop_limiter_count(&limiter, STR("a"), STR(""), now);
    assert_int_equal(loop_limiter_delay(&limiter, STR("a"), now), 0);
    loop_limiter_count(&limiter, STR("b"), STR(""), now + 60000);
    assert_int_equal(kube_store_count(limiter.objects), 1);
    loop_limiter_free(&limiter);
}

// How often the same thing is undone before it counts as returning, or 20.
static int undone_before_giving_way(uint64_t pause, Str between) {
    LoopLimiter limiter = {0};
    int count = 0;
    for (uint64_t now = START;
         count < 20 && !loop_limiter_keeps_returning(&limiter, STR("a"), STR("x"), now);
         now += pause, count++) {
        loop_limiter_count(&limiter, STR("a"), STR("x"), now);
        if (between.len > 0)
            loop_limiter_count(&limiter, STR("a"), between, now);
    }
    loop_limiter_free(&limiter);
    return count;
}

static void notices_what_keeps_returning(void **state) {
    (void)state;
    assert_int_equal(undone_before_giving_way(100, STR("")), 3);
    assert_int_equal(undone_before_giving_way(15000, STR("")), 9);
    assert_int_equal(undone_before_giving_way(3600000, STR("")), 20);
    assert_int_equal(undone_before_giving_way(100, STR("y")), 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slows_only_an_object_that_keeps_being_written),
        cmocka_unit_test(notices_what_keeps_returning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

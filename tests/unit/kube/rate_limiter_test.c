#include "host/clock.h"
#include "kube/rate_limiter.h"
#include "support/test.h"

#define SECOND ((uint64_t)NANOS_PER_SECOND)
#define START (1000 * SECOND)

// The turns of a caller who wants them all, and waits just as long as it is told to.
static uint64_t turns_in_a_second(KubeRateLimiter *limiter, uint64_t from) {
    uint64_t turns = 0;
    for (uint64_t now = from; now < from + SECOND && turns <= limiter->per_second;) {
        uint64_t wait = kube_rate_limiter_take(limiter, now);
        turns += wait == 0;
        now += wait;
    }
    return turns;
}

static void gives_the_rate_and_no_more_even_after_a_pause(void **state) {
    (void)state;
    static const uint64_t rates[] = {1, 3, 7, 100, 999, 100000};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        KubeRateLimiter limiter = {rates[i]};
        assert_int_equal(turns_in_a_second(&limiter, START), rates[i]);
        assert_int_equal(turns_in_a_second(&limiter, START + 60 * SECOND), rates[i]);
    }
}

static void waking_early_gives_no_turn_and_loses_no_time(void **state) {
    (void)state;
    KubeRateLimiter limiter = {4};
    assert_int_equal(kube_rate_limiter_take(&limiter, START), 0);
    assert_int_equal(kube_rate_limiter_take(&limiter, START), SECOND / 4);
    assert_int_equal(kube_rate_limiter_take(&limiter, START + SECOND / 4 - 1), 1);
    assert_int_equal(kube_rate_limiter_take(&limiter, START + SECOND / 4), 0);
}

static void backs_off_twice_as_long_each_time_and_then_gives_up(void **state) {
    (void)state;
    KubeRateLimiter limiter = {100};
    for (unsigned retries = 0; retries < 7; retries++) {
        assert_true(kube_rate_limiter_back_off(&limiter, START, retries));
        assert_int_equal(kube_rate_limiter_take(&limiter, START), SECOND / 4 << retries);
    }
    assert_false(kube_rate_limiter_back_off(&limiter, START, 7));
}

static void backing_off_never_brings_a_turn_forward(void **state) {
    (void)state;
    KubeRateLimiter limiter = {1};
    assert_int_equal(kube_rate_limiter_take(&limiter, START), 0);
    assert_true(kube_rate_limiter_back_off(&limiter, START, 0));
    assert_int_equal(kube_rate_limiter_take(&limiter, START), SECOND);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_rate_and_no_more_even_after_a_pause),
        cmocka_unit_test(waking_early_gives_no_turn_and_loses_no_time),
        cmocka_unit_test(backs_off_twice_as_long_each_time_and_then_gives_up),
        cmocka_unit_test(backing_off_never_brings_a_turn_forward)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "kube/lease.h"

#include "support/test.h"

#define SELF STR("self")

static Value lease(const char *holder, const char *renewed, int seconds) {
    return test_json(str_chars(str_format(test_arena(),
                                          "{\"spec\": {\"holderIdentity\": \"%s\", \"renewTime\": "
                                          "\"%s\", \"leaseDurationSeconds\": %d}}",
                                          holder, renewed, seconds)));
}

static void a_free_lease_may_be_taken_at_once(void **state) {
    (void)state;
    const Value leases[] = {NO_VALUE, test_json("{}"), lease("", "2999-01-01T00:00:00.000000Z", 15),
                            lease("self", "2999-01-01T00:00:00.000000Z", 15)};
    for (size_t i = 0; i < COUNT_OF(leases); i++)
        assert_true(kube_lease_observe(&(KubeLeaseObservation){0}, leases[i], SELF, 1000));
}

static void only_the_observed_time_counts_and_never_the_holders_clock(void **state) {
    (void)state;
    static const char *const clocks[] = {"1999-01-01T00:00:00.000000Z",
                                         "2999-01-01T00:00:00.000000Z"};
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        KubeLeaseObservation seen = {0};
        Value held = lease("other", clocks[i], 40);
        assert_false(kube_lease_observe(&seen, held, SELF, 1000));
        assert_false(kube_lease_observe(&seen, held, SELF, 40999));
        assert_true(kube_lease_observe(&seen, held, SELF, 41000));
    }
}

static void a_renewal_starts_the_wait_again(void **state) {
    (void)state;
    KubeLeaseObservation seen = {0};
    assert_false(kube_lease_observe(&seen, lease("other", "first", 15), SELF, 0));
    assert_false(kube_lease_observe(&seen, lease("other", "second", 15), SELF, 20000));
    assert_false(kube_lease_observe(&seen, lease("other", "second", 15), SELF, 34999));
    assert_true(kube_lease_observe(&seen, lease("other", "second", 15), SELF, 35000));
}

static void a_release_ends_the_wait_but_a_deletion_does_not(void **state) {
    (void)state;
    KubeLeaseObservation seen = {0};
    assert_false(kube_lease_observe(&seen, lease("other", "first", 15), SELF, 0));
    KubeLeaseObservation deleted = seen;
    assert_true(kube_lease_observe(&seen, lease("", "first", 15), SELF, 1));
    assert_false(kube_lease_observe(&deleted, NO_VALUE, SELF, 14999));
    assert_true(kube_lease_observe(&deleted, NO_VALUE, SELF, 15000));
}

static void a_holder_with_no_duration_gets_the_usual_one(void **state) {
    (void)state;
    KubeLeaseObservation seen = {0};
    assert_false(kube_lease_observe(&seen, lease("other", "first", 0), SELF, 0));
    assert_int_equal(seen.expires_at, KUBE_LEASE_DURATION_MS);
}

static void the_holder_stops_before_a_takeover_which_comes_within_thirty_seconds(void **state) {
    (void)state;
    assert_true(KUBE_LEASE_RENEW_DEADLINE_MS + KUBE_LEASE_RETRY_MS < KUBE_LEASE_DURATION_MS);
    assert_true(KUBE_LEASE_DURATION_MS + 2 * KUBE_LEASE_RETRY_MS < 30000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_free_lease_may_be_taken_at_once),
        cmocka_unit_test(only_the_observed_time_counts_and_never_the_holders_clock),
        cmocka_unit_test(a_renewal_starts_the_wait_again),
        cmocka_unit_test(a_release_ends_the_wait_but_a_deletion_does_not),
        cmocka_unit_test(a_holder_with_no_duration_gets_the_usual_one),
        cmocka_unit_test(the_holder_stops_before_a_takeover_which_comes_within_thirty_seconds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

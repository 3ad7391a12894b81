#include "kube/page_sizer.h"
#include "support/test.h"

#define WANTED 500
#define PAGE_BYTES (32 * MIB)

// A list whose first objects are huge, behind a proxy that may have a limit of its own.
typedef struct {
    size_t huge, small, proxy_limit;
    size_t requests, failures;
} Listing;

static Listing run(KubePageSizer *sizer, Listing list) {
    kube_page_sizer_start(sizer, WANTED);
    while (list.huge + list.small > 0) {
        size_t huge = size_min(sizer->size, list.huge);
        size_t small = size_min(sizer->size - huge, list.small);
        size_t bytes = huge * MIB + small * KIB;
        list.requests++;
        if (list.proxy_limit && bytes > list.proxy_limit) {
            assert_true(kube_page_sizer_failed(sizer));
            list.failures++;
        } else if (bytes > PAGE_BYTES) {
            assert_true(kube_page_sizer_too_large(sizer));
            list.failures++;
        } else {
            kube_page_sizer_arrived(sizer, bytes, bytes * KUBE_PAGE_FACTOR <= PAGE_BYTES);
            list.huge -= huge;
            list.small -= small;
        }
    }
    return list;
}

static void grows_back_after_the_large_objects(void **state) {
    (void)state;
    Listing list = run(&(KubePageSizer){0}, (Listing){.huge = 280, .small = 100000});
    assert_int_equal(list.failures, 2);
    assert_in_range(list.requests, 200, 220);
    list = run(&(KubePageSizer){0}, (Listing){.huge = 20, .small = 100000, .proxy_limit = 2 * MIB});
    assert_in_range(list.requests, 200, 240);
}

static void the_next_list_starts_at_the_size_that_fitted(void **state) {
    (void)state;
    KubePageSizer sizer = {0};
    run(&sizer, (Listing){.huge = 280, .small = 5000});
    assert_int_equal(run(&sizer, (Listing){.huge = 280, .small = 5000}).failures, 0);
    assert_in_range(run(&sizer, (Listing){.small = 5000}).requests, 10, 13);
}

static void seldom_tries_a_size_that_is_always_refused(void **state) {
    (void)state;
    Listing list = run(&(KubePageSizer){0}, (Listing){.small = 100000, .proxy_limit = 200 * KIB});
    assert_in_range(list.failures, 1, 8);
    assert_in_range(list.requests, 800, 850);
}

static void an_outage_takes_two_requests_and_teaches_nothing(void **state) {
    (void)state;
    KubePageSizer sizer = {0};
    kube_page_sizer_start(&sizer, WANTED);
    assert_true(kube_page_sizer_failed(&sizer));
    assert_false(kube_page_sizer_failed(&sizer));
    kube_page_sizer_start(&sizer, WANTED);
    assert_int_equal(sizer.size, WANTED);
}

static void a_list_that_was_too_slow_gets_larger_pages(void **state) {
    (void)state;
    KubePageSizer sizer = {0};
    const size_t sizes[] = {500, 2000, 8000, 32000, 32000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        kube_page_sizer_start(&sizer, WANTED);
        assert_int_equal(sizer.size, sizes[i]);
        kube_page_sizer_too_slow(&sizer);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grows_back_after_the_large_objects),
        cmocka_unit_test(the_next_list_starts_at_the_size_that_fitted),
        cmocka_unit_test(seldom_tries_a_size_that_is_always_refused),
        cmocka_unit_test(an_outage_takes_two_requests_and_teaches_nothing),
        cmocka_unit_test(a_list_that_was_too_slow_gets_larger_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

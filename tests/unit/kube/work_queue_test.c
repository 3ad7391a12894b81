#include "kube/work_queue.h"

#include "support/test.h"

static KubeWorkQueue make_queue(void) {
    return (KubeWorkQueue){.first_backoff_ms = 10, .max_backoff_ms = 50};
}

static void add(KubeWorkQueue *queue, const char *key, uint64_t due_at) {
    assert_true(kube_work_queue_add(queue, str_from(key), due_at));
}

// Processes all that is due, with success, and returns the keys in their order.
static Str drain(KubeWorkQueue *queue, uint64_t now) {
    Buf keys = buf_in(test_arena());
    for (KubeWorkItem *item; (item = kube_work_queue_take(queue, now));) {
        buf_add(&keys, item->key);
        kube_work_queue_done(queue, item, false, now, KUBE_WORK_NEVER);
    }
    return buf_str(&keys);
}

static void a_key_is_queued_once_and_keeps_its_place(void **state) {
    (void)state;
    KubeWorkQueue queue = make_queue();
    for (const char *key = "cabcab"; *key; key++)
        assert_true(kube_work_queue_add(&queue, (Str){key, 1}, 0));
    expect_text("keys", drain(&queue, 0), "cab");
    assert_true(kube_work_queue_next_due(&queue) == KUBE_WORK_NEVER);
    kube_work_queue_free(&queue);
}

static void the_earlier_of_two_times_counts(void **state) {
    (void)state;
    KubeWorkQueue queue = make_queue();
    add(&queue, "a", 30);
    add(&queue, "b", 20);
    add(&queue, "a", 10);
    add(&queue, "b", 40);
    expect_text("too early", drain(&queue, 9), "");
    expect_text("first", drain(&queue, 19), "a");
    expect_text("second", drain(&queue, 20), "b");
    expect_text("no more", drain(&queue, 99), "");
    kube_work_queue_free(&queue);
}

static void a_key_that_is_added_during_processing_comes_again_afterwards(void **state) {
    (void)state;
    KubeWorkQueue queue = make_queue();
    add(&queue, "a", 0);
    KubeWorkItem *item = kube_work_queue_take(&queue, 0);
    add(&queue, "a", 1);
    add(&queue, "b", 2);
    expect_text("meanwhile", drain(&queue, 5), "b");
    kube_work_queue_done(&queue, item, false, 5, 1000);
    assert_int_equal(kube_work_queue_next_due(&queue), 1);
    assert_non_null(kube_work_queue_take(&queue, 5));
    kube_work_queue_free(&queue); // with an item still in processing
}

static void backoff_doubles_for_one_key_until_a_success(void **state) {
    (void)state;
    static const struct {
        bool failed;
        uint64_t requeue_after, delay;
    } steps[] = {{true, 900, 10}, {true, 900, 20},   {true, 900, 40}, {true, 900, 50},
                 {true, 7, 7},    {false, 900, 900}, {true, 900, 10}, {true, 900, 20}};
    KubeWorkQueue queue = make_queue();
    uint64_t now = 0;
    add(&queue, "a", now);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        kube_work_queue_done(&queue, kube_work_queue_take(&queue, now), steps[i].failed, now,
                             now + steps[i].requeue_after);
        assert_int_equal(kube_work_queue_next_due(&queue) - now, steps[i].delay);
        now += steps[i].delay;
    }
    add(&queue, "other", 0);
    kube_work_queue_done(&queue, kube_work_queue_take(&queue, 0), true, 0, KUBE_WORK_NEVER);
    assert_int_equal(kube_work_queue_next_due(&queue), 10);
    kube_work_queue_free(&queue);
}

static void many_keys_come_in_the_order_of_their_times(void **state) {
    (void)state;
    KubeWorkQueue queue = make_queue();
    for (unsigned pass = 0; pass < 2; pass++)
        for (unsigned i = 0; i < 1000; i++) {
            unsigned time = i * 377 % 1000;
            add(&queue, str_format(test_arena(), "%u", time).ptr, pass ? time : 5000 + i);
        }
    for (unsigned now = 0; now < 1000; now++)
        expect_text("key", drain(&queue, now), str_format(test_arena(), "%u", now).ptr);
    kube_work_queue_free(&queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_queued_once_and_keeps_its_place),
        cmocka_unit_test(the_earlier_of_two_times_counts),
        cmocka_unit_test(a_key_that_is_added_during_processing_comes_again_afterwards),
        cmocka_unit_test(backoff_doubles_for_one_key_until_a_success),
        cmocka_unit_test(many_keys_come_in_the_order_of_their_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

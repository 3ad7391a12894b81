// One thread plays both parts here. webhook/server_test.c has real request threads.
#include "host/control_queue.h"

#include "support/test.h"

#define MANY 1000

typedef struct {
    uv_loop_t loop;
    ControlQueue queue;
    ControlCaller caller;
    ControlJob *started[MANY];
    size_t start_count, wake_count, free_count;
} QueueFixture;

typedef struct {
    ControlJob job;
    QueueFixture *fixture;
    size_t number;
} NumberedJob;

static void on_wake(void *fixture, uint64_t id) {
    assert_int_equal(id, 7);
    ((QueueFixture *)fixture)->wake_count++;
}

static void on_start(ControlJob *job) {
    QueueFixture *fixture = ((NumberedJob *)job)->fixture;
    fixture->started[fixture->start_count++] = job;
}

static void on_free(void *fixture) {
    ((QueueFixture *)fixture)->free_count++;
}

static Str key_of(size_t number) {
    return str_format(test_arena(), "job %zu", number);
}

static QueueFixture *open_and_post(size_t count) {
    QueueFixture *fixture = ARENA_NEW(test_arena(), QueueFixture, 1);
    assert_int_equal(uv_loop_init(&fixture->loop), 0);
    assert_true(control_queue_open(&fixture->queue, &fixture->loop, &(Diag){0}));
    fixture->caller.waker = (Waker){on_wake, fixture, 7};
    for (size_t i = 0; i < count; i++) {
        NumberedJob *job = control_job_new(sizeof *job, MIB);
        job->fixture = fixture;
        job->number = i;
        assert_true(arena_defer(&job->job.arena, on_free, fixture));
        assert_true(
            control_job_post(&fixture->queue, &fixture->caller, &job->job, key_of(i), on_start));
    }
    return fixture;
}

static void close_queue(QueueFixture *fixture) {
    control_queue_close(&fixture->queue);
    uv_run(&fixture->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&fixture->loop), 0);
}

static void a_run_is_pending_until_its_jobs_are_finished(void **state) {
    (void)state;
    QueueFixture *fixture = open_and_post(2);
    ControlCaller *caller = &fixture->caller;
    uv_run(&fixture->loop, UV_RUN_ONCE);
    ControlJob *first = fixture->started[0], *second = fixture->started[1];
    assert_ptr_equal(first, control_caller_find(caller, key_of(0)));

    control_job_finish(first);
    assert_false(control_caller_wake(caller));
    assert_true(control_caller_await(caller, first) && !caller->pending);
    assert_true(!control_caller_await(caller, second) && caller->pending);
    caller->pending = false;
    caller->is_overdue = true;
    assert_true(!control_caller_await(caller, second) && !caller->pending);

    // Whichever side lets go last frees a job.
    control_caller_release(caller, NULL, NULL);
    assert_int_equal(fixture->free_count, 1);
    control_job_finish(second);
    assert_true(control_caller_wake(caller));
    assert_int_equal(fixture->free_count, 2);
    assert_int_equal(fixture->wake_count, 2);
    close_queue(fixture);
}

static bool is_even(const ControlJob *job, void *data) {
    (void)data;
    return ((const NumberedJob *)job)->number % 2 == 0;
}

static void the_jobs_that_are_kept_can_still_be_found(void **state) {
    (void)state;
    QueueFixture *fixture = open_and_post(MANY);
    close_queue(fixture);
    assert_int_equal(fixture->start_count + fixture->wake_count, 0);
    control_caller_release(&fixture->caller, is_even, NULL);
    for (size_t i = 0; i < MANY; i++) {
        const NumberedJob *job = control_caller_find(&fixture->caller, key_of(i));
        assert_true(i % 2 ? job == NULL : job && job->number == i);
    }
    assert_int_equal(fixture->free_count, MANY / 2);
    control_caller_release(&fixture->caller, NULL, NULL);
}

static void a_closed_queue_wakes_nobody(void **state) {
    (void)state;
    QueueFixture *fixture = open_and_post(1);
    uv_run(&fixture->loop, UV_RUN_ONCE);
    control_caller_release(&fixture->caller, NULL, NULL);
    close_queue(fixture);
    control_job_finish(fixture->started[0]);
    assert_int_equal(fixture->wake_count, 0);
    assert_int_equal(fixture->free_count, 1);
}

static void a_job_that_outgrows_its_memory_is_not_posted(void **state) {
    (void)state;
    QueueFixture *fixture = open_and_post(0);
    ControlJob *job = control_job_new(sizeof *job, 1);
    assert_false(control_job_post(&fixture->queue, &fixture->caller, job, key_of(0), on_start));
    assert_int_equal(fixture->caller.open_jobs, 0);
    assert_null(control_caller_find(&fixture->caller, key_of(0)));
    close_queue(fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_is_pending_until_its_jobs_are_finished),
        cmocka_unit_test(the_jobs_that_are_kept_can_still_be_found),
        cmocka_unit_test(a_closed_queue_wakes_nobody),
        cmocka_unit_test(a_job_that_outgrows_its_memory_is_not_posted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

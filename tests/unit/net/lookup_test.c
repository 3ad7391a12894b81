// This program has a getaddrinfo of its own, so that a name can stay unanswered and no query leaves
// the process.
#include "support/test.h"

#include "net/lookup.h"

#include <stdatomic.h>
#include <stdio.h>

static uv_sem_t answers; // a name that starts with "slow" waits for one
static atomic_int slow_queries;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                struct addrinfo **out) {
    (void)service, (void)hints;
    static const struct sockaddr_in address = {.sin_family = AF_INET};
    static struct addrinfo found = {.ai_addr = (struct sockaddr *)&address};
    if (str_has_prefix(str_from(host), STR("slow"))) {
        atomic_fetch_add(&slow_queries, 1);
        uv_sem_wait(&answers);
    }
    *out = &found;
    return strcmp(host, "missing") == 0 ? EAI_NONAME : 0;
}

void freeaddrinfo(struct addrinfo *first) {
    (void)first;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

typedef struct {
    Lookup *lookup;
    LookupResult result;
    bool is_done;
} Question;

static void on_done(void *data) {
    ((Question *)data)->is_done = true;
}

static bool ask(uv_loop_t *loop, const char *host, Question *question) {
    question->is_done = false;
    question->lookup = lookup_start(loop, host, &question->result, on_done, question);
    return question->lookup != NULL;
}

static void close_loop(uv_loop_t *loop) {
    uv_run(loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(loop), 0);
}

static void a_slow_name_is_asked_once_and_holds_up_no_other(void **state) {
    (void)state;
    uv_loop_t loop;
    assert_int_equal(uv_loop_init(&loop), 0);
    Question cancelled = {0}, first = {0}, second = {0}, missing = {0};
    assert_true(ask(&loop, "slow", &cancelled) && ask(&loop, "slow", &first) &&
                ask(&loop, "slow", &second) && ask(&loop, "missing", &missing));
    lookup_cancel(cancelled.lookup);
    while (!missing.is_done)
        uv_run(&loop, UV_RUN_ONCE);
    assert_string_equal(missing.result.error, uv_strerror(UV_EAI_NONAME));
    assert_false(first.is_done);

    uv_sem_post(&answers);
    close_loop(&loop);
    assert_true(first.is_done && second.is_done && !cancelled.is_done);
    assert_int_equal(first.result.count + second.result.count, 2);
    assert_int_equal(atomic_load(&slow_queries), 1);
}

// The queries are still running when the program exits, so this test must be the last.
static void unanswered_names_are_limited_and_do_not_delay_the_end(void **state) {
    (void)state;
    uv_loop_t loop;
    assert_int_equal(uv_loop_init(&loop), 0);
    Question question;
    for (int i = 0; i < LOOKUP_MAX_NAMES; i++) {
        char host[32];
        snprintf(host, sizeof host, "slow%d", i);
        assert_true(ask(&loop, host, &question));
        lookup_cancel(question.lookup);
    }
    assert_false(ask(&loop, "another", &question));
    assert_string_equal(question.result.error, "too many names are being looked up");
    close_loop(&loop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_name_is_asked_once_and_holds_up_no_other),
        cmocka_unit_test(unanswered_names_are_limited_and_do_not_delay_the_end),
    };
    return uv_sem_init(&answers, 0) == 0 ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}

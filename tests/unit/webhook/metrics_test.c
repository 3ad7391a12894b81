#include "support/test.h"
#include "webhook/metrics.h"

static void count_denial(Counters *counters, Str policy) {
    PolicyOutcome outcome = {.policy = policy, .effect = POLICY_DENIED};
    count_verdict(counters, ROUTE_VALIDATE, &(Verdict){.outcomes = {&outcome, 1}}, false);
}

// Frees the counters.
static Str render(Counters **threads, size_t count) {
    Buf out = buf_in(test_arena());
    metrics_add_counters(&out, threads, count);
    for (size_t i = 0; i < count; i++)
        counters_free(threads[i]);
    return buf_str(&out);
}

static void threads_add_up_and_labels_are_escaped(void **state) {
    (void)state;
    Counters *threads[] = {counters_new(), counters_new()};
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        count_denial(threads[i], STR("a\"\\\n"));
        count_latency(threads[i], ROUTE_MUTATE, 100000 + i);
    }
    Str text = render(threads, COUNT_OF(threads));
    expect_contains("policy", text, "{policy=\"a\\\"\\\\\\n\",result=\"denied\"} 2\n");
    expect_contains("on the edge", text, "{route=\"mutate\",le=\"0.0001\"} 1\n");
    expect_contains("past it", text, "{route=\"mutate\",le=\"0.00025\"} 2\n");
    expect_contains("sum", text, "_sum{route=\"mutate\"} 0.000200001\n");
}

static void policy_names_are_limited(void **state) {
    (void)state;
    Counters *counters = counters_new();
    for (int i = 1; i <= METRICS_MAX_POLICIES + 3; i++)
        count_denial(counters, str_format(test_arena(), "p%d", i));
    count_denial(counters, str_format(test_arena(), "p%d", METRICS_MAX_POLICIES));
    Str text = render(&counters, 1);
    expect_contains("the last", text, "{policy=\"p2048\",result=\"denied\"} 2\n");
    expect_contains("the rest", text, "{policy=\"(other)\",result=\"denied\"} 3\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_add_up_and_labels_are_escaped),
        cmocka_unit_test(policy_names_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support/test.h"
#include "webhook/status/metrics.h"

static void count_denial(WebhookCounters *counters, Str policy) {
    PolicySummary summary = {.policy = policy, .effect = POLICY_EFFECT_DENIED};
    webhook_count_policy(counters, &summary);
}

// Frees the counters.
static Str render(WebhookCounters **threads, size_t count) {
    Buf out = buf_in(test_arena());
    webhook_counters_write(&out, threads, count);
    for (size_t i = 0; i < count; i++)
        webhook_counters_free(threads[i]);
    return buf_str(&out);
}

static void threads_add_up_and_labels_are_escaped(void **state) {
    (void)state;
    WebhookCounters *threads[] = {webhook_counters_new(), webhook_counters_new()};
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        count_denial(threads[i], STR("a\"\\\n"));
        webhook_count_latency(threads[i], ROUTE_MUTATE, 100000 + i);
    }
    Str text = render(threads, COUNT_OF(threads));
    expect_contains("policy", text, "{policy=\"a\\\"\\\\\\n\",result=\"denied\"} 2\n");
    expect_contains("on the edge", text, "{route=\"mutate\",le=\"0.0001\"} 1\n");
    expect_contains("past it", text, "{route=\"mutate\",le=\"0.00025\"} 2\n");
    expect_contains("sum", text, "_sum{route=\"mutate\"} 0.000200001\n");
}

static void policy_names_are_limited(void **state) {
    (void)state;
    WebhookCounters *counters = webhook_counters_new();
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

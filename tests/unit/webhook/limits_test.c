#include "host/clock.h"
#include "support/test.h"
#include "webhook/status/status.h"

static void with_no_memory_limit_the_defaults_stand(void **state) {
    (void)state;
    WebhookLimits limits = webhook_limits_within(SIZE_MAX, 256), defaults = WEBHOOK_DEFAULT_LIMITS;
    assert_true(limits.new_connections >= limits.connections);
    limits.new_connections = defaults.new_connections;
    assert_memory_equal(&limits, &defaults, sizeof limits);
}

static void an_installation_takes_all_that_an_api_server_sends(void **state) {
    (void)state;
    WebhookLimits limits = webhook_limits_within(1280 * MIB, LIMIT_DEFAULT_THREADS);
    assert_int_equal(limits.body, 32 * MIB);
    assert_int_equal(limits.bodies, 64 * MIB);
    assert_int_equal(limits.request_memory, 256 * MIB);
    assert_int_equal(limits.connections, 2048);
}

static void all_that_is_allowed_at_once_fits(void **state) {
    (void)state;
    for (size_t threads = 1; threads <= 256; threads *= 2) {
        for (size_t memory = webhook_limits_least_memory(threads); memory < 64000 * MIB;
             memory *= 2) {
            WebhookLimits limits = webhook_limits_within(memory, threads);
            size_t arenas = limits.request_memory +
                            (threads - 1) * size_min(limits.thread_memory, limits.request_memory);
            size_t sum = arenas + limits.bodies + limits.buffers + limits.policy_validator_memory +
                         limits.connections * 64 * KIB +
                         size_min(limits.new_connections, limits.connections) * 192 * KIB;
            assert_in_range(sum, 1, memory - threads * 4 * MIB);
            assert_in_range(limits.body, 2 * MIB, limits.bodies);
        }
    }
}

static int health_after(uint64_t silent_millis, const char *target, const char *text) {
    Worker acceptor = {.last_tick = clock_monotonic_millis()};
    Worker worker = {.last_tick = clock_monotonic_millis() - silent_millis};
    WebhookServer server = {.threads = (Worker *[]){&acceptor, &worker}, .thread_count = 2};
    WebhookRoute route = webhook_route_parse(str_from(target));
    Buf out = buf_in(test_arena());
    acceptor.server = &server;
    int status = webhook_status_answer(&acceptor, &route, &out);
    expect_contains(target, buf_str(&out), text);
    return status;
}

static void a_stuck_thread_fails_every_health_check(void **state) {
    (void)state;
    static const char *const targets[] = {"/healthz", "/livez", "/readyz"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        assert_int_equal(health_after(LIMIT_STUCK_MILLIS / 2, targets[i], "ok"), 200);
        assert_int_equal(health_after(LIMIT_STUCK_MILLIS + 1, targets[i], "[-]threads failed"),
                         500);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_memory_limit_the_defaults_stand),
        cmocka_unit_test(an_installation_takes_all_that_an_api_server_sends),
        cmocka_unit_test(all_that_is_allowed_at_once_fits),
        cmocka_unit_test(a_stuck_thread_fails_every_health_check),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

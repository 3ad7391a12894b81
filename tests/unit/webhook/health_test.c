#include "support/test.h"
#include "webhook/status/health.h"

static void answers_are_the_api_servers(void **state) {
    (void)state;
    static const WebhookHealthCheck checks[] = {{"ping"}, {"disk", "it is full"}};
    static const struct {
        const char *target;
        int status;
        const char *body;
    } cases[] = {
        {"/livez", 500, "[+]ping ok\n[-]disk failed: reason withheld\nlivez check failed\n"},
        {"/livez?exclude=disk&exclude=other", 200, "ok"},
        {"/healthz?verbose=0&exclude=a&exclude=disk&exclude=b", 200,
         "[+]ping ok\n[+]disk excluded: ok\n"
         "warn: some health checks cannot be excluded: no matches for \"a\",\"b\"\n"
         "healthz check passed\n"},
        {"/readyz/ping?verbose", 200, "ok"},
        {"/readyz/disk", 500, "internal server error: it is full\n"},
        {"/readyz/other", 404, "there is no such health check\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        WebhookRoute route = webhook_route_parse(str_from(cases[i].target));
        Buf body = buf_in(test_arena());
        int status = webhook_health_answer(&route, checks, COUNT_OF(checks), &body);
        expect_text(cases[i].target, buf_str(&body), cases[i].body);
        assert_int_equal(status, cases[i].status);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(answers_are_the_api_servers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

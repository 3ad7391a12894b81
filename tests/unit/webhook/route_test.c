#include "support/test.h"
#include "webhook/http/route.h"

static void targets_find_their_routes(void **state) {
    (void)state;
    static const struct {
        const char *target, *route, *detail;
    } cases[] = {
        {"/mutate", "mutate", ""},
        {"/mutate/", "mutate", ""},
        {"/mutate?timeout=10s/x", "mutate", ""},
        {"/mutate--v1-pod/x", "mutate", ""},
        {"/validate/ignore-1?timeout=1s", "validate", "ignore-1"},
        {"https://usher.svc:443/validate", "validate", ""},
        {"/readyz/ping", "readyz", "ping"},
        {"/metrics", "metrics", ""},
        {"/metrics/x", "unknown", ""},
        {"/healthz-x", "unknown", ""},
        {"/mutated", "unknown", ""},
        {"/Mutate", "unknown", ""},
        {"mutate", "unknown", ""},
        {"https://usher.svc", "unknown", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        WebhookRoute route = webhook_route_parse(str_from(cases[i].target));
        expect_text(cases[i].target, str_from(webhook_route_name(route.kind)), cases[i].route);
        expect_text(cases[i].target, route.detail, cases[i].detail);
    }
}

static void the_timeout_is_a_go_duration(void **state) {
    (void)state;
    static const struct {
        const char *target;
        uint64_t millis;
    } cases[] = {
        {"/mutate?timeout=10s", 10000}, {"/validate/a?x=1&timeout=1m0.5s&timeout=1s", 60500},
        {"/mutate?timeout=1ms", 1},     {"/mutate?timeout=999us", 0},
        {"/mutate?timeout=-1s", 0},     {"/mutate?timeout=10", 0},
        {"/mutate?timeout=", 0},        {"/mutate?timeout=9999999999h", 0},
        {"/mutate?mytimeout=1s", 0},    {"/mutate", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        WebhookRoute route = webhook_route_parse(str_from(cases[i].target));
        uint64_t millis = webhook_route_timeout_millis(&route);
        if (millis != cases[i].millis)
            fail_msg("%s gives %llu ms", cases[i].target, (unsigned long long)millis);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(targets_find_their_routes),
        cmocka_unit_test(the_timeout_is_a_go_duration),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

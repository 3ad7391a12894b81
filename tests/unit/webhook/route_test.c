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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(targets_find_their_routes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

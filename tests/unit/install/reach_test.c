#include "install/reach.h"
#include "support/test.h"

#define X509 "tls: failed to verify certificate: x509: certificate "

static void reads_the_api_servers_errors(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"dial tcp 10.244.0.19:10250: connect: connection refused", "port-not-listening"},
        {"dial tcp 10.245.0.1:9876: connect: network is unreachable", "pod-network-unreachable"},
        {"Address is not allowed", "pod-network-unreachable"},
        {"No agent available", "tunnel-down"},
        {"no endpoints available for service \"usher\"", "no-ready-endpoints"},
        {X509 "signed by unknown authority", "ca-mismatch"},
        {X509 "has expired or is not yet valid: current time", "cert-expired"},
        {X509 "is valid for ip-10-0-0-1, not usher.usher-system.svc", "cert-name-mismatch"},
        {"context deadline exceeded", "webhook-timeout"},
        {"EOF", "call-failed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Trouble trouble = reach_trouble_of_call(str_from(cases[i][0]));
        expect_text(cases[i][0], str_from(trouble.id), cases[i][1]);
        expect_text("evidence", trouble.evidence, cases[i][0]);
    }
}

static void blames_the_network_only_for_its_own_faults(void **state) {
    (void)state;
    Value pod = test_yaml("{metadata: {name: p}, status: {podIP: 10.0.0.1}}");
    KubeReply forbidden = {.status = 403, .message = STR("pods \"p\" is forbidden")};
    KubeReply silent = {.timed_out = true};
    Trouble trouble;
    assert_false(reach_trouble_of_reply(test_arena(), pod, 8443, &forbidden, &trouble));
    assert_true(reach_trouble_of_reply(test_arena(), pod, 8443, &silent, &trouble));
    expect_contains("another port", trouble.fix, "GKE admits 10250");
    assert_true(reach_trouble_of_reply(test_arena(), pod, 10250, &silent, &trouble));
    assert_false(str_contains(trouble.fix, STR("GKE")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_api_servers_errors),
        cmocka_unit_test(blames_the_network_only_for_its_own_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

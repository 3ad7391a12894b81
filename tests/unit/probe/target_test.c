#include "probe/health.h"

#include "support/test.h"

#include <errno.h>

static void targets_become_urls(void **state) {
    (void)state;
    static const struct {
        const char *given, *url;
    } cases[] = {
        {"kube-apiserver", "https://127.0.0.1:6443/readyz?verbose"},
        {"kube-apiserver?exclude=etcd", "https://127.0.0.1:6443/readyz?exclude=etcd&verbose"},
        {"kube-apiserver/readyz/etcd", "https://127.0.0.1:6443/readyz/etcd"},
        {"kube-scheduler:1234", "https://127.0.0.1:1234/healthz?verbose"},
        {"kube-scheduler@[::1]", "https://[::1]:10259/healthz?verbose"},
        {"kube-scheduler@[::1]:7/livez", "https://[::1]:7/livez?verbose"},
        {"kube-controller-manager@node-1", "https://node-1:10257/healthz?verbose"},
        {"https://kube-scheduler", "https://kube-scheduler:443/healthz?verbose"},
        {"10.0.0.5:6443", "https://10.0.0.5:6443/readyz?verbose"},
        {"https://a.example/livez?verbose=1", "https://a.example:443/livez?verbose=1"},
        {"https://a.example/", "https://a.example:443/"},
        {"kube-schedular"},
        {"kube-scheduler:99999"},
        {"socks5://a.example"},
        {"https://user:secret@a.example"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        HealthTarget target;
        Diag diag = {0};
        bool parsed = health_target_parse(test_arena(), str_from(cases[i].given), &target, &diag);
        if (parsed != (cases[i].url != NULL))
            fail_msg("%s: %s", cases[i].given, parsed ? "accepted" : diag.message);
        if (parsed)
            assert_string_equal(health_target_url(test_arena(), &target).ptr, cases[i].url);
        assert_null(strstr(diag.message, "secret"));
    }
}

// These are the failures that an end-to-end test cannot cause on loopback.
static void failures_get_their_causes(void **state) {
    (void)state;
    static const struct {
        HttpFailure failure;
        const char *cause, *fix;
    } cases[] = {
        {{HTTP_FAILED_LOOKUP}, "no-such-host", "--server-name"},
        {{HTTP_FAILED_PROXY}, "proxy", "NO_PROXY"},
        {{HTTP_FAILED_CONNECT, .cause.system_error = EHOSTUNREACH}, "unreachable", "routes"},
        {{HTTP_FAILED_TIMEOUT, .timed_out_connecting = true}, "timeout", "port 6443"},
        {{HTTP_FAILED_TLS, .cause.tls_alert = SSL_AD_PROTOCOL_VERSION}, "handshake", "TLS 1.2"},
        {{HTTP_FAILED_REPLY}, "bad-reply", "log"},
    };
    HealthTarget target;
    Diag diag = {0};
    assert_true(health_target_parse(test_arena(), STR("kube-apiserver@a.example"), &target, &diag));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        HealthVerdict verdict = health_diagnose(test_arena(), &target, &(HealthTlsOptions){0},
                                                &(HealthAttempt){&cases[i].failure});
        assert_string_equal(verdict.cause, cases[i].cause);
        assert_true(str_contains(verdict.fix, str_from(cases[i].fix)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(targets_become_urls),
        cmocka_unit_test(failures_get_their_causes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "controller/certs/rotation.h"

#include "net/cert.h"
#include "support/test.h"

#define START 1700000000

static const CertOptions options = {STR_INIT("usher.usher-system.svc"), 30, 120, 9};
static const WebhookConfiguration nothing_registered[ADMISSION_PHASE_COUNT];

static RotationStep step_under(const CertOptions *under, RotationInput input) {
    RotationStep step;
    Diag diag = {0};
    input.configurations = input.configurations ? input.configurations : nothing_registered;
    if (!rotation_next(test_arena(), under, &input, &step, &diag))
        fail_msg("%s", diag.message);
    return step;
}

static TlsBundle fresh(void) {
    return step_under(&options, (RotationInput){.now = START}).bundle;
}

static bool verifies(TlsBundle bundle, Str cas, int64_t now) {
    return cert_verify((Pem){.text = bundle.cert}, (Pem){.text = cas}, now, &(Diag){0});
}

// The API server may be a second behind the configurations, and a replica behind the Secret.
static void every_moment_of_two_rotations_is_safe(void **state) {
    (void)state;
    TlsBundle bundle = fresh();
    WebhookConfiguration registered[ADMISSION_PHASE_COUNT] = {{.own_webhooks = test_json("[{}]")}};
    CaBundle *published = &registered[0].ca_bundle;
    int64_t wake_at = 0, unused = INT64_MAX;
    *published =
        ca_bundle_next(test_arena(), published, bundle.ca, START, options.overlap, &unused);
    size_t renewals = 0, switches = 0;
    for (int64_t now = START + 1; now < START + 190; now++) {
        TlsBundle before = bundle;
        Str old_bundle = published->pem;
        RotationStep step = step_under(&options, (RotationInput){.stored = bundle,
                                                                 .last_good = bundle,
                                                                 .configurations = registered,
                                                                 .now = now});
        assert_true(!step.change || now >= wake_at || !str_eq(step.bundle.ca, before.ca));
        bundle = step.bundle;
        wake_at = step.wake_at;
        *published =
            ca_bundle_next(test_arena(), published, bundle.ca, now, options.overlap, &unused);
        if (!verifies(bundle, old_bundle, now + 1) || !verifies(before, published->pem, now + 1))
            fail_msg("a gap after %d s", (int)(now - START));
        renewals += str_is(str_from(step.change), "renewed the certificate");
        switches += str_is(str_from(step.change), "switched to the new CA");
    }
    assert_int_equal(switches, 2);
    assert_in_range(renewals, 6, 9);
    assert_true(str_eq(published->pem, bundle.ca));
}

static void leaf_waits_until_its_ca_is_published(void **state) {
    (void)state;
    TlsBundle old = fresh();
    WebhookConfiguration registered[ADMISSION_PHASE_COUNT] = {{.own_webhooks = test_json("[{}]")}};
    CaBundle *published = &registered[0].ca_bundle;
    int64_t unused = INT64_MAX;
    *published = ca_bundle_next(test_arena(), published, old.ca, START, options.overlap, &unused);
    TlsBundle both = step_under(&options, (RotationInput){.stored = old,
                                                          .last_good = old,
                                                          .wants_new_ca = true,
                                                          .configurations = registered,
                                                          .now = START + 1})
                         .bundle;
    assert_false(str_eq(both.ca_key, old.ca_key));
    assert_null(step_under(&options, (RotationInput){.stored = both,
                                                     .last_good = both,
                                                     .configurations = registered,
                                                     .now = START + 25})
                    .change);
}

static void damage_is_repaired(void **state) {
    (void)state;
    TlsBundle good = fresh(), other = fresh();
    const struct {
        const char *what;
        TlsBundle stored;
        bool keeps_trust; // if no replica has the last good bundle
    } cases[] = {
        {"nothing", {{0}}, false},
        {"another's key", {good.cert, other.key, good.ca, good.ca_key}, true},
        {"another's leaf", {other.cert, other.key, good.ca, good.ca_key}, true},
        {"no key of the CA", {good.cert, good.key, good.ca}, true},
        {"junk for a CA", {good.cert, good.key, STR("junk"), good.ca_key}, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        RotationStep step =
            step_under(&options, (RotationInput){cases[i].stored, good, .now = START});
        assert_true(step.is_repair && str_eq(step.bundle.key, good.key));
        step = step_under(&options, (RotationInput){cases[i].stored, .now = START});
        Diag diag = {0};
        if (!step.change ||
            !tls_bundle_check(test_arena(), step.bundle, options.host, START, &diag) ||
            verifies(step.bundle, good.ca, START) != cases[i].keeps_trust)
            fail_msg("%s: %s", cases[i].what, diag.message);
    }
    TlsBundle revived = step_under(&options, (RotationInput){good, .now = START + 1000}).bundle;
    assert_true(tls_bundle_check(test_arena(), revived, options.host, START + 1000, &(Diag){0}));
}

static void replicas_with_different_flags_stop_rewriting(void **state) {
    (void)state;
    const CertOptions others[] = {{STR_INIT("127.0.0.1"), 30, 120, 9}, {options.host, 10, 120, 9}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        RotationStep step = step_under(&others[i], (RotationInput){fresh(), .now = START});
        assert_non_null(step.change);
        assert_null(step_under(&options, (RotationInput){step.bundle, .now = START}).change);
        assert_null(step_under(&others[i], (RotationInput){step.bundle, .now = START}).change);
    }
}

static void a_ca_that_usher_never_published_goes_at_once(void **state) {
    (void)state;
    TlsBundle own = fresh();
    int64_t wake_at = INT64_MAX;
    CaBundle next = ca_bundle_next(test_arena(), &(CaBundle){fresh().ca}, own.ca, START,
                                   options.overlap, &wake_at);
    assert_true(str_eq(next.pem, own.ca) && wake_at == INT64_MAX);
    next = ca_bundle_next(test_arena(), &next, fresh().ca, START + 5, options.overlap, &wake_at);
    assert_true(str_contains(next.pem, own.ca));
    assert_int_equal(wake_at, START + 5 + options.overlap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_moment_of_two_rotations_is_safe),
        cmocka_unit_test(leaf_waits_until_its_ca_is_published),
        cmocka_unit_test(damage_is_repaired),
        cmocka_unit_test(replicas_with_different_flags_stop_rewriting),
        cmocka_unit_test(a_ca_that_usher_never_published_goes_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

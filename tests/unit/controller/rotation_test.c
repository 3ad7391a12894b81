#include "controller/certs/rotation.h"

#include "net/cert.h"
#include "support/test.h"

#define START 1700000000

static const CertOptions rules = {STR_INIT("usher.usher-system.svc"), 30, 120, 9};
static const Trust nothing_registered = {0};

static SecretStep step_under(const CertOptions *under, SecretState state) {
    SecretStep step;
    Diag diag = {0};
    state.trust = state.trust ? state.trust : &nothing_registered;
    if (!secret_next(test_arena(), under, &state, &step, &diag))
        fail_msg("%s", diag.message);
    return step;
}

static TlsBundle fresh(void) {
    return step_under(&rules, (SecretState){.now = START}).material;
}

static bool verifies(TlsBundle material, Str bundle, int64_t now) {
    return cert_verify((Pem){.text = material.cert}, (Pem){.text = bundle}, now, &(Diag){0});
}

// The API server may be a second behind the configurations, and a replica behind the Secret.
static void every_moment_of_two_rotations_is_safe(void **state) {
    (void)state;
    TlsBundle material = fresh();
    Trust trust = {{{.has_entries = true}}};
    int64_t wake_at = 0, unused = INT64_MAX;
    trust.each[0] =
        trust_next(test_arena(), &trust.each[0], material.ca, START, rules.overlap, &unused);
    size_t renewals = 0, switches = 0;
    for (int64_t now = START + 1; now < START + 190; now++) {
        TlsBundle before = material;
        Str old_bundle = trust.each[0].bundle;
        SecretStep step = step_under(&rules, (SecretState){material, material, false, &trust, now});
        assert_true(!step.change || now >= wake_at || !str_eq(step.material.ca, before.ca));
        material = step.material;
        wake_at = step.wake_at;
        trust.each[0] =
            trust_next(test_arena(), &trust.each[0], material.ca, now, rules.overlap, &unused);
        if (!verifies(material, old_bundle, now + 1) ||
            !verifies(before, trust.each[0].bundle, now + 1))
            fail_msg("a gap after %d s", (int)(now - START));
        renewals += str_is(str_from(step.change), "renewed the certificate");
        switches += str_is(str_from(step.change), "switched to the new CA");
    }
    assert_int_equal(switches, 2);
    assert_in_range(renewals, 6, 9);
    assert_true(str_eq(trust.each[0].bundle, material.ca));
}

static void leaf_waits_until_its_ca_is_published(void **state) {
    (void)state;
    TlsBundle old = fresh();
    Trust trust = {{{.has_entries = true}}};
    int64_t unused = INT64_MAX;
    trust.each[0] = trust_next(test_arena(), &trust.each[0], old.ca, START, rules.overlap, &unused);
    TlsBundle both = step_under(&rules, (SecretState){old, old, true, &trust, START + 1}).material;
    assert_false(str_eq(both.ca_key, old.ca_key));
    assert_null(step_under(&rules, (SecretState){both, both, false, &trust, START + 25}).change);
}

static void damage_is_mended(void **state) {
    (void)state;
    TlsBundle good = fresh(), other = fresh();
    const struct {
        const char *what;
        TlsBundle stored;
        bool keeps_trust; // when no replica holds the good one
    } cases[] = {
        {"nothing", {{0}}, false},
        {"another's key", {good.cert, other.key, good.ca, good.ca_key}, true},
        {"another's leaf", {other.cert, other.key, good.ca, good.ca_key}, true},
        {"no key of the CA", {good.cert, good.key, good.ca}, true},
        {"junk for a CA", {good.cert, good.key, STR("junk"), good.ca_key}, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SecretStep step = step_under(&rules, (SecretState){cases[i].stored, good, .now = START});
        assert_true(step.is_repair && str_eq(step.material.key, good.key));
        step = step_under(&rules, (SecretState){cases[i].stored, .now = START});
        Diag diag = {0};
        if (!step.change ||
            !tls_bundle_check(test_arena(), step.material, rules.host, START, &diag) ||
            verifies(step.material, good.ca, START) != cases[i].keeps_trust)
            fail_msg("%s: %s", cases[i].what, diag.message);
    }
    TlsBundle revived = step_under(&rules, (SecretState){good, .now = START + 1000}).material;
    assert_true(tls_bundle_check(test_arena(), revived, rules.host, START + 1000, &(Diag){0}));
}

static void replicas_with_different_flags_come_to_rest(void **state) {
    (void)state;
    const CertOptions others[] = {{STR_INIT("127.0.0.1"), 30, 120, 9}, {rules.host, 10, 120, 9}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        SecretStep step = step_under(&others[i], (SecretState){fresh(), .now = START});
        assert_non_null(step.change);
        assert_null(step_under(&rules, (SecretState){step.material, .now = START}).change);
        assert_null(step_under(&others[i], (SecretState){step.material, .now = START}).change);
    }
}

static void a_ca_that_usher_never_published_goes_at_once(void **state) {
    (void)state;
    TlsBundle own = fresh();
    int64_t wake_at = INT64_MAX;
    Published next = trust_next(test_arena(), &(Published){true, fresh().ca}, own.ca, START,
                                rules.overlap, &wake_at);
    assert_true(str_eq(next.bundle, own.ca) && wake_at == INT64_MAX);
    next = trust_next(test_arena(), &next, fresh().ca, START + 5, rules.overlap, &wake_at);
    assert_true(str_contains(next.bundle, own.ca));
    assert_int_equal(wake_at, START + 5 + rules.overlap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_moment_of_two_rotations_is_safe),
        cmocka_unit_test(leaf_waits_until_its_ca_is_published),
        cmocka_unit_test(damage_is_mended),
        cmocka_unit_test(replicas_with_different_flags_come_to_rest),
        cmocka_unit_test(a_ca_that_usher_never_published_goes_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support/test.h"

#include "net/cert.h"

#define NOW INT64_C(1700000000)
#define DAY INT64_C(86400)

static Pem pem(Str text) {
    return (Pem){STR("some.pem"), text};
}

static CertPair make_ca(int64_t lifetime) {
    CertPair ca;
    Diag diag = {0};
    assert_true(cert_make_ca(test_arena(), NOW, lifetime, &ca, &diag));
    return ca;
}

static CertPair issue(CertPair ca, int64_t lifetime) {
    Str items[] = {STR("localhost"), STR("*.example.com"), STR("127.0.0.1"), STR("0:0::1")};
    StrVec names = {items, COUNT_OF(items)};
    CertPair leaf;
    Diag diag = {0};
    assert_true(cert_issue(test_arena(), ca, &names, NOW, lifetime, &leaf, &diag));
    return leaf;
}

static CertInfoVec inspect(Str text) {
    CertInfoVec all = {0};
    Diag diag = {0};
    assert_true(cert_inspect(test_arena(), pem(text), &all, &diag));
    return all;
}

static void a_chain_is_described(void **state) {
    (void)state;
    CertPair ca = make_ca(100 * DAY), leaf = issue(ca, 30 * DAY);
    CertInfoVec chain = inspect(str_concat(test_arena(), leaf.cert, ca.cert));
    assert_int_equal(chain.len, 2);
    const CertInfo *first = &chain.items[0];
    expect_text("subject", first->subject, "CN=usher,O=usher.internal");
    assert_true(str_eq(first->issuer, chain.items[1].subject));
    assert_true(str_eq(first->pem, leaf.cert));
    assert_int_equal(first->fingerprint.len, 64);
    assert_int_equal(first->not_before, NOW - CERT_BACKDATE_SECONDS);
    assert_int_equal(first->not_after, NOW + 30 * DAY);
    assert_true(first->made_by_usher && !first->is_ca && chain.items[1].is_ca);

    assert_true(cert_needs_renewal(first, NOW - DAY));
    assert_false(cert_needs_renewal(first, NOW + 19 * DAY));
    assert_true(cert_needs_renewal(first, NOW + 20 * DAY));
}

static void a_leaf_ends_with_its_ca(void **state) {
    (void)state;
    assert_int_equal(inspect(issue(make_ca(DAY), 30 * DAY).cert).items[0].not_after, NOW + DAY);
}

static void names_match_as_in_go(void **state) {
    (void)state;
    static const struct {
        const char *name;
        bool covered;
    } cases[] = {
        {"localhost", true},        {"LocalHost.", true},   {"a.example.com", true},
        {"a.b.example.com", false}, {"example.com", false}, {".example.com", false},
        {"127.0.0.1", true},        {"127.0.0.2", false},   {"[::1]", true},
        {"usher", false},
    };
    CertInfoVec leaf = inspect(issue(make_ca(DAY), DAY).cert);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (cert_covers(leaf.items, str_from(cases[i].name)) != cases[i].covered)
            fail_msg("wrong answer for %s", cases[i].name);
}

static void bad_names_are_refused(void **state) {
    (void)state;
    static const char *const names[] = {"", "a,DNS:b", "https://a", "a:443", "a..b", "a.", "*"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Diag diag = {0};
        if (cert_check_name(str_from(names[i]), &diag))
            fail_msg("accepted '%s'", names[i]);
    }
}

static void chains_are_verified(void **state) {
    (void)state;
    CertPair ca = make_ca(100 * DAY), other = make_ca(100 * DAY), leaf = issue(ca, DAY);
    Str bundle = str_concat(test_arena(), other.cert, ca.cert);
    Diag diag = {0};
    assert_true(cert_verify(pem(leaf.cert), pem(bundle), NOW, &diag));
    assert_true(cert_verify(pem(leaf.cert), pem(leaf.cert), NOW, &diag));
    assert_false(cert_verify(pem(leaf.cert), pem(ca.cert), NOW + 2 * DAY, &diag));
    expect_contains("late", str_from(diag.message), "expired");
    assert_true(cert_verify_signatures(pem(leaf.cert), pem(ca.cert), &diag));
    assert_false(cert_verify_signatures(pem(leaf.cert), pem(other.cert), &diag));
}

static void faults_in_a_pair_are_named(void **state) {
    (void)state;
    CertPair ca = make_ca(DAY), leaf = issue(ca, DAY);
    Str cut = str_concat(test_arena(), leaf.cert, str_slice(ca.cert, 0, 200));
    const struct {
        Str cert, key;
        const char *error;
    } cases[] = {
        {leaf.cert, ca.key, "does not match the certificate"},
        {leaf.key, leaf.cert, "holds no PEM certificate"},
        {leaf.cert, STR(""), "holds no PEM private key"},
        {leaf.cert, str_slice(leaf.key, 0, 100), "the private key in some.pem is damaged"},
        {cut, leaf.key, "certificate 2 in some.pem is damaged"},
    };
    Diag diag = {0};
    assert_true(cert_check_pair(pem(leaf.cert), pem(leaf.key), &diag));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(cert_check_pair(pem(cases[i].cert), pem(cases[i].key), &diag));
        expect_contains("error", str_from(diag.message), cases[i].error);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_is_described), cmocka_unit_test(a_leaf_ends_with_its_ca),
        cmocka_unit_test(names_match_as_in_go), cmocka_unit_test(bad_names_are_refused),
        cmocka_unit_test(chains_are_verified),  cmocka_unit_test(faults_in_a_pair_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

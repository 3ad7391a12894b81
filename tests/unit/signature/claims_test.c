#include "signature/claims.h"
#include "support/test.h"

#define SPDX "https://spdx.dev/Document"

static ClaimsResult check(SignatureCheck *checks, size_t count, const char *unfetched,
                          SignatureClaims claims) {
    return claims_check(test_arena(), &(SignatureCheckVec){checks, count}, str_from(unfetched),
                        &claims);
}

static void expect_unmet(ClaimsResult result, const char *reason) {
    assert_int_equal(result.outcome, CLAIMS_UNMET);
    assert_null(result.match);
    expect_text("the reason", result.reason, reason);
}

static void any_verified_signature_will_do(void **state) {
    (void)state;
    SignatureCheck checks[] = {
        {SIGNATURE_LEGACY_ATTESTATION, SIGNATURE_VERIFIED, .predicate_type = STR(SPDX)},
        {SIGNATURE_LEGACY, SIGNATURE_VERIFIED},
        {SIGNATURE_BUNDLE, SIGNATURE_VERIFIED, .predicate_type = STR(SPDX)},
        {SIGNATURE_BUNDLE, SIGNATURE_STEP_IDENTITY},
    };
    expect_unmet(check(checks, 0, NULL, (SignatureClaims){0}), "no signatures found");
    expect_unmet(check(checks, 1, NULL, (SignatureClaims){0}),
                 "a legacy attestation is verified, but is not a signature");
    assert_ptr_equal(check(checks, 2, NULL, (SignatureClaims){0}).match, &checks[1]);
    assert_ptr_equal(check(checks, 4, NULL, (SignatureClaims){0}).match, &checks[2]);
}

static void an_attestation_of_another_type_will_not_do(void **state) {
    (void)state;
    SignatureCheck checks[] = {
        {SIGNATURE_BUNDLE, SIGNATURE_VERIFIED, .predicate_type = STR("other\n")},
        {SIGNATURE_LEGACY, SIGNATURE_VERIFIED},
        {SIGNATURE_LEGACY_ATTESTATION, SIGNATURE_VERIFIED, .predicate_type = STR(SPDX)},
    };
    SignatureClaims claims = {STR("spdxjson")};
    expect_unmet(check(checks, 0, NULL, claims),
                 "no attestations found, expected one of type " SPDX);
    expect_unmet(
        check(checks, 2, NULL, claims),
        "a bundle is verified, but has the predicate type other\\n, expected " SPDX
        "; a legacy signature is verified, but is not an attestation, expected one of type " SPDX);
    assert_ptr_equal(check(checks, 3, NULL, claims).match, &checks[2]);
}

static void one_signature_must_have_every_annotation(void **state) {
    (void)state;
    SignatureCheck checks[] = {
        {SIGNATURE_BUNDLE, SIGNATURE_VERIFIED, .annotations = test_yaml("team: a")},
        {SIGNATURE_BUNDLE, SIGNATURE_VERIFIED, .annotations = test_yaml("{team: b, stage: live}")},
        {SIGNATURE_BUNDLE, SIGNATURE_VERIFIED,
         .annotations = test_yaml("{team: a, stage: live, more: x}")},
    };
    SignatureClaims claims = {.annotations = test_yaml("{team: a, stage: live}")};
    expect_unmet(check(checks, 2, NULL, claims),
                 "a bundle is verified, but has no annotation stage, expected \"live\"; "
                 "a bundle is verified, but has the annotation team=\"b\", expected \"a\"");
    assert_int_equal(check(checks, 3, NULL, claims).outcome, CLAIMS_MET);
}

static void the_signatures_that_came_nearest_are_described(void **state) {
    (void)state;
    SignatureCheck checks[] = {
        {SIGNATURE_BUNDLE, SIGNATURE_STEP_FORMAT, STR("a")},
        {SIGNATURE_BUNDLE, SIGNATURE_STEP_SIGNATURE, STR("b")},
        {SIGNATURE_BUNDLE, SIGNATURE_STEP_LOG, STR("c")},
        {SIGNATURE_BUNDLE, SIGNATURE_STEP_LOG, STR("c")},
        {SIGNATURE_LEGACY, SIGNATURE_STEP_IDENTITY, STR("signed by X, expected Y")},
    };
    expect_unmet(
        check(checks, COUNT_OF(checks), NULL, (SignatureClaims){0}),
        "a legacy signature failed the identity step: signed by X, expected Y; "
        "a bundle failed the log step: c; a bundle failed the signature step: b; and 1 more");
}

static void what_was_not_fetched_is_not_taken_for_absent(void **state) {
    (void)state;
    SignatureCheck checks[] = {{SIGNATURE_BUNDLE, SIGNATURE_STEP_LOG, STR("c")},
                               {SIGNATURE_BUNDLE, SIGNATURE_VERIFIED}};
    ClaimsResult result = check(checks, 0, "HTTP 429", (SignatureClaims){0});
    assert_int_equal(result.outcome, CLAIMS_UNKNOWN);
    expect_text("the reason", result.reason, "could not fetch every signature: HTTP 429");
    assert_int_equal(check(checks, 1, "HTTP 429", (SignatureClaims){0}).outcome, CLAIMS_UNKNOWN);
    assert_int_equal(check(checks, 2, "HTTP 429", (SignatureClaims){0}).outcome, CLAIMS_MET);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_verified_signature_will_do),
        cmocka_unit_test(an_attestation_of_another_type_will_not_do),
        cmocka_unit_test(one_signature_must_have_every_annotation),
        cmocka_unit_test(the_signatures_that_came_nearest_are_described),
        cmocka_unit_test(what_was_not_fetched_is_not_taken_for_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

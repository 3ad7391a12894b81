#include "oci/image.h"
#include "support/sigstore.h"
#include "support/test.h"

static void a_huge_signature_does_not_hide_a_good_one(void **state) {
    (void)state;
    EVP_PKEY *key = test_key(NULL);
    SignerSpec spec = {.key = test_key_pem(key), .ignores_log = true};
    const Signer *signer;
    assert_true(signer_load(test_arena(), &spec, &signer, &(Diag){0}));
    Buf huge = buf_in(test_arena());
    buf_add_char(&huge, '[');
    for (size_t i = 0; i < 200 * KIB; i++)
        buf_add_cstr(&huge, "0,");
    buf_add_cstr(&huge, "0]");
    SignedSubject subject = {content_digest(test_arena(), STR(TEST_ARTIFACT))};
    FoundSignature found[] = {
        {{SIGNATURE_BUNDLE, buf_str(&huge)}, subject},
        {test_signature(&(SignatureRecipe){.key = key, .is_envelope = true}), subject}};
    FetchedImage image = {.signatures = {found, COUNT_OF(found)}};

    Arena arena = arena_make(MIB);
    SignatureCheckVec checks = {0};
    Str unfetched = {0};
    assert_true(fetched_image_verify(&arena, &image, signer, 0, &checks, &unfetched));
    assert_int_equal(checks.len, 1);
    assert_int_equal(checks.items[0].step, SIGNATURE_VERIFIED);
    expect_contains("unfetched", unfetched, "reached the memory limit");
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_huge_signature_does_not_hide_a_good_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

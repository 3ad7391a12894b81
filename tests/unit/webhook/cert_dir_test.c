#include "webhook/tls/cert_dir.h"

#include "host/clock.h"
#include "host/files.h"
#include "host/log.h"
#include "support/folder.h"

#include <unistd.h>

#define DAY(number) (INT64_C(1700000000) + (number)*SECONDS_PER_DAY)

static Pem read_pem(const char *path) {
    Pem pem = {str_from(path)};
    Diag diag = {0};
    assert_true(file_read(test_arena(), pem.name, &pem.text, &diag));
    return pem;
}

static CertInfoVec inspect(const char *path) {
    CertInfoVec certs = {0};
    Diag diag = {0};
    assert_true(cert_inspect(test_arena(), read_pem(path), &certs, &diag));
    return certs;
}

// Checks that the folder is fit to serve from, and gives its certificate.
static Str prepare(int64_t now, const char *name) {
    Str extra = str_from(name);
    Diag diag = {0};
    if (!cert_dir_prepare(STR("d"), &(StrVec){&extra, name != NULL}, &(StrVec){0}, now, &diag) ||
        !cert_check_pair(read_pem("d/tls.crt"), read_pem("d/tls.key"), &diag) ||
        !cert_verify(read_pem("d/tls.crt"), read_pem("d/ca.crt"), now, &diag))
        fail_msg("%s", diag.message);
    return read_pem("d/tls.crt").text;
}

static void expect_refusal(const char *error) {
    Diag diag = {0};
    assert_false(cert_dir_prepare(STR("d"), &(StrVec){0}, &(StrVec){0}, DAY(0), &diag));
    expect_contains("error", str_from(diag.message), error);
}

static void it_is_renewed_early_under_the_same_ca(void **state) {
    (void)state;
    Str first = prepare(DAY(0), NULL), ca = read_pem("d/ca.crt").text;
    assert_true(str_eq(prepare(DAY(240), NULL), first));
    assert_false(str_eq(prepare(DAY(250), NULL), first));
    prepare(DAY(2000), NULL);
    assert_true(str_eq(read_pem("d/ca.crt").text, ca));
}

static void an_old_ca_stays_in_the_bundle_until_it_ends(void **state) {
    (void)state;
    prepare(DAY(0), NULL);
    Str old = read_pem("d/ca.crt").text;
    prepare(DAY(3000), NULL);
    assert_int_equal(inspect("d/ca.crt").len, 2);
    assert_true(str_has_suffix(read_pem("d/ca.crt").text, old));
    prepare(DAY(6000), NULL);
    assert_false(str_contains(read_pem("d/ca.crt").text, old));
}

static void names_are_only_added(void **state) {
    (void)state;
    prepare(DAY(0), "a.svc");
    Str both = prepare(DAY(0), "b.svc");
    assert_true(str_eq(prepare(DAY(0), "a.svc"), both));
    assert_true(cert_covers(inspect("d/tls.crt").items, STR("::1")));
}

static void lost_files_are_made_again(void **state) {
    (void)state;
    prepare(DAY(0), NULL);
    assert_int_equal(unlink("d/tls.crt"), 0);
    prepare(DAY(0), NULL);
    assert_int_equal(unlink("d/ca.crt"), 0);
    prepare(DAY(0), NULL);
    assert_int_equal(unlink("d/ca.key"), 0);
    prepare(DAY(300), NULL);
}

static void files_of_unknown_origin_are_left_alone(void **state) {
    (void)state;
    put_file("d/tls.key", STR("mine"));
    expect_refusal("would replace d/tls.key, which usher did not make");
    put_file("d/tls.crt", STR("mine too"));
    expect_refusal("d/tls.crt holds no PEM certificate");
    assert_int_equal(unlink("d/tls.crt") + unlink("d/tls.key"), 0);

    prepare(DAY(0), NULL);
    put_file("d/tls.key", read_pem("d/ca.key").text);
    expect_refusal("d/tls.key does not match the certificate in d/tls.crt");
    assert_int_equal(unlink("d/tls.key"), 0);
    expect_refusal("cannot read d/tls.key");
}

int main(void) {
    log_configure(LOG_TEXT, LOG_ERROR);
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(it_is_renewed_early_under_the_same_ca),
        IN_NEW_FOLDER(an_old_ca_stays_in_the_bundle_until_it_ends),
        IN_NEW_FOLDER(names_are_only_added),
        IN_NEW_FOLDER(lost_files_are_made_again),
        IN_NEW_FOLDER(files_of_unknown_origin_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support/test.h"

#include "oci/replies.h"

#include <inttypes.h>

typedef struct {
    const char *input, *want;
} Case;

static void challenges_are_read(void **state) {
    (void)state;
    static const Case cases[] = {
        {"Bearer realm=\"https://a/t\",service=\"s\",scope=\"repository:x:pull,push\"",
         "bearer|https://a/t|s|repository:x:pull,push"},
        {"bearer  Service = s , REALM=https://a/t?x=1", "bearer|https://a/t?x=1|s|"},
        {"Basic realm=\"a, Bearer realm=b\"", "basic|||"},
        {"Basic realm=\"a\", Bearer realm=\"b\"", "bearer|b||"},
        {"Bearer realm=\"b\", Basic realm=\"a\", service=\"s\"", "bearer|b||"},
        {"Bearer realm=\"a\", Bearer realm=\"b\"", "bearer|a||"},
        {"Negotiate YWJj==, Bearer realm=\"a\\\"b\\\\\"", "bearer|a\"b\\||"},
        {"Negotiate YWJj, Basic", "basic|||"},
        {"Bearer service=\"s\", Basic realm=\"a\"", "basic|||"},
        {"Bearer realm=\"unclosed", "none|||"},
        {"Digest realm=\"a\"", "none|||"},
        {"realm=\"a\"", "none|||"},
        {"=,=\"\\", "none|||"},
        {"", "none|||"},
    };
    static const char *const schemes[] = {"none", "basic", "bearer"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Challenge got = registry_parse_challenge(test_arena(), str_from(cases[i].input));
        expect_text(cases[i].input,
                    str_format(test_arena(), "%s|%.*s|%.*s|%.*s", schemes[got.scheme],
                               STR_ARG(got.realm), STR_ARG(got.service), STR_ARG(got.scope)),
                    cases[i].want);
    }
}

static void the_next_link_is_found(void **state) {
    (void)state;
    static const Case cases[] = {
        {"</v2/a?n=1,2;3>; rel=\"next\"", "/v2/a?n=1,2;3"},
        {"<a>;REL=Next", "a"},
        {"<a>; rel=prev, <b>; title=\"x, <c>; rel=next\"; rel=\"last next\"", "b"},
        {"<a>; rel=\"nextish\"; next, <b>", ""},
        {"", ""},
        {"a; rel=next", "malformed"},
        {"<a; rel=next", "malformed"},
        {"<a>; rel=\"next", "malformed"},
        {"<a> rel=next", "malformed"},
        {"<>; rel=next", "malformed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str got;
        if (!registry_parse_next_link(test_arena(), str_from(cases[i].input), &got))
            got = STR("malformed");
        expect_text(cases[i].input, got, cases[i].want);
    }
}

static void retry_after_is_seconds_or_a_date(void **state) {
    (void)state;
    const int64_t now = 784111777 - 60;
    static const Case cases[] = {
        {"0", "0"},
        {"120", "120"},
        {"99999999999999999999999", "18446744073709551615"},
        {"Sun, 06 Nov 1994 08:49:37 GMT", "60"},
        {"Sunday, 06-Nov-94 08:49:37 GMT", "60"},
        {"Sun Nov  6 08:49:37 1994", "60"},
        {"Sat, 05 Nov 1994 08:49:37 GMT", "0"},
        {"Thu, 31 Nov 1994 08:49:37 GMT", "malformed"},
        {"Sun, 06 anF 1994 08:49:37 GMT", "malformed"},
        {"Sun, 06 Nov 1994 24:00:00 GMT", "malformed"},
        {"Sun, 06 Nov 1994 08:49:37 CET", "malformed"},
        {"-1", "malformed"},
        {"1.5", "malformed"},
        {"", "malformed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t seconds = 0;
        bool is_read = registry_parse_retry_after(str_from(cases[i].input), now, &seconds);
        expect_text(cases[i].input,
                    is_read ? str_format(test_arena(), "%" PRIu64, seconds) : STR("malformed"),
                    cases[i].want);
    }
}

static Str repeated(char c, size_t count) {
    Buf text = buf_in(test_arena());
    buf_add_repeat(&text, c, count);
    return buf_str(&text);
}

static void tokens_are_read(void **state) {
    (void)state;
    static const Case cases[] = {
        {"{\"token\": \"a\", \"access_token\": \"b\", \"expires_in\": 300}", "a 300"},
        {"{\"token\": \"\", \"access_token\": \"b\"}", "b 60"},
        {"{\"token\": \"a\", \"expires_in\": -5}", "a 60"},
        {"{\"token\": \"a\\r\\nHost: b\"}", "malformed"},
        {"{\"token\": 1}", "malformed"},
        {"<html>", "malformed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str token;
        uint64_t seconds = 0;
        bool is_read =
            registry_parse_token(test_arena(), str_from(cases[i].input), &token, &seconds);
        expect_text(cases[i].input,
                    is_read ? str_format(test_arena(), "%.*s %" PRIu64, STR_ARG(token), seconds)
                            : STR("malformed"),
                    cases[i].want);
    }
    assert_true(registry_is_token(repeated('a', REGISTRY_MAX_TOKEN)));
    assert_false(registry_is_token(repeated('a', REGISTRY_MAX_TOKEN + 1)));
}

static Str quote(Str message) {
    Str secrets[] = {STR(""), STR("hunter2")};
    Str body = str_format(test_arena(), "{\"errors\": [{\"code\": \"NO\", \"message\": \"%.*s\"}]}",
                          STR_ARG(message));
    return registry_parse_error(test_arena(), body, &(StrVec){secrets, 2, 2});
}

static void a_registrys_words_are_safe_to_show(void **state) {
    (void)state;
    static const Case cases[] = {
        {"access denied", "NO: access denied"},
        {"", "NO"},
        {"bad password hunter2", "NO"},
        {"see https://a/b?sig=c for more", "NO: see https://a/b"},
        {"a\\nb", "NO: a\\nb"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(cases[i].input, quote(str_from(cases[i].input)), cases[i].want);
    Str longest = quote(repeated('a', 5000));
    assert_int_equal(longest.len, REGISTRY_MAX_QUOTE);
    assert_true(str_has_suffix(longest, STR("a...")));
    expect_text("not JSON", registry_parse_error(test_arena(), STR("<html>"), &(StrVec){0}), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(challenges_are_read),
        cmocka_unit_test(the_next_link_is_found),
        cmocka_unit_test(retry_after_is_seconds_or_a_date),
        cmocka_unit_test(tokens_are_read),
        cmocka_unit_test(a_registrys_words_are_safe_to_show),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

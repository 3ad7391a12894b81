#include "data/scalar/image_pattern.h"
#include "support/test.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define AT "@sha256:" HEX

typedef struct {
    const char *glob, *text;
    bool matches;
} PatternCase;

static void expect_all(bool (*match)(Str glob, Str text), const PatternCase *rows, size_t count) {
    for (const PatternCase *row = rows; row < rows + count; row++)
        if (match(str_from(row->glob), str_from(row->text)) != row->matches)
            fail_msg("%s %s %s", row->glob, row->matches ? "must match" : "must not match",
                     row->text);
}

static void a_glob_has_stars_sets_and_alternatives(void **state) {
    (void)state;
    static const PatternCase rows[] = {
        {"", "", true},
        {"a", "ab", false},
        {"ghcr.io/*", "ghcr.io/a/b:1", true},
        {"**/b", "a/a/b", true},
        {"*a*b", "ba", false},
        {"a?c", "abc", true},
        {"a?c", "ac", false},
        {"v[0-9x]", "v7", true},
        {"v[0-9x]", "vx", true},
        {"v[0-9x]", "v-", false},
        {"v[!0-9]", "v7", false},
        {"v[!0-9]", "va", true},
        {"[a-]", "-", true},
        {"[\\]]", "]", true},
        {"{a,bb}.io/*", "bb.io/c", true},
        {"{a,bb}.io/*", "b.io/c", false},
        {"a{,b{c,d*}}e", "ae", true},
        {"a{,b{c,d*}}e", "abdxe", true},
        {"a{,b{c,d*}}e", "abe", false},
        {"{[,],a}", ",", true},
        {"a,b}", "a,b}", true},
        {"\\[::1\\]/*", "[::1]/a", true},
        {"\\*", "a", false},
        {"GHCR.io/*", "ghcr.IO/a", true},
        {"a{", "a{", false},
    };
    expect_all(image_pattern_matches, rows, COUNT_OF(rows));
}

static void no_spelling_escapes_a_glob(void **state) {
    (void)state;
    static const PatternCase rows[] = {
        {"docker.io/library/nginx:*", "nginx", true},
        {"docker.io/nginx*", "index.docker.io/library/nginx:1", true},
        {"nginx:*", "registry-1.docker.io/library/nginx:1", true},
        {"nginx", "docker.io/nginx:latest" AT, true},
        {"index.docker.io/acme/*", "acme/web", true},
        {"docker.io/acme/*", "DOCKER.IO:443/acme/web", true},
        {"ghcr.io/acme/*", "GHCR.IO/acme/web", true},
        {"ghcr.io/acme/*", "ghcr.io:00443/acme/web", true},
        {"ghcr.io:443/*", "ghcr.io/acme/web", true},
        {"r.example:5000/*", "r.example:05000/web", true},
        {"ghcr.io/web:v1", "ghcr.io/web:v1" AT, true},
        {"ghcr.io/web:v*", "ghcr.io/web" AT, true},
        {"ghcr.io/{api:*,web:*}", "ghcr.io/web" AT, true},
        {"ghcr.io/web@sha256:*", "ghcr.io/web:v1" AT, true},
        {"localhost/*", "localhost/web", true},

        {"ghcr.io/web:v*", "ghcr.io/web:dev" AT, false},
        {"ghcr.io/web:*", "ghcr.io/website" AT, false},
        {"*:5000/*", "ghcr.io/web" AT, false},
        {"ghcr.io/*", "ghcr.io:5000/web", false},
        {"ghcr.io/*", "ghcr.io.example/web", false},
        {"docker.io/*", "localhost/web", false},
        {"docker.io/*", "Corp/web", false},
        {"docker.io/library/*", "acme/web", false},
        {"nginx", "nginx:1", false},
    };
    expect_all(image_pattern_covers, rows, COUNT_OF(rows));
}

static void a_reference_that_is_too_long_is_covered_and_never_exempt(void **state) {
    (void)state;
    for (size_t zeros = 990; zeros < 1100; zeros++) {
        Buf text = buf_in(test_arena());
        buf_add_cstr(&text, "ghcr.io:");
        buf_add_repeat(&text, '0', zeros);
        buf_add_cstr(&text, "443/web");
        assert_true(image_pattern_covers(STR("ghcr.io/web"), buf_str(&text)));
        assert_int_equal(image_pattern_matches(STR("*"), buf_str(&text)), text.len < 1024);
    }
}

static void a_malformed_glob_is_refused(void **state) {
    (void)state;
    static const char *const globs[] = {"a[",  "a[]", "[!]",   "{a,b",
                                        "{[}", "a\\", "[a\\]", "{{{{{{{{{a}}}}}}}}}"};
    for (size_t i = 0; i < COUNT_OF(globs); i++)
        if (image_pattern_check(str_from(globs[i]), &(Diag){0}))
            fail_msg("%s is accepted", globs[i]);
    assert_true(image_pattern_check(STR("{{{{{{{{a}}}}}}}}"), &(Diag){0}));
}

static void a_glob_that_misses_its_images_is_found(void **state) {
    (void)state;
    static const char *const wrong[] = {"",        "a/*,b/*", "a/* b/*",       "https://r.io/*",
                                        "r.io/a/", "r.io",    "10.0.0.1:5000", "localhost:5000"};
    static const char *const right[] = {"*",       "{a,b}/*", "a[,-.]b", "nginx",      "nginx:1.27",
                                        "redis:7", "r.io*",   "r.io/a",  "r.io:5000/*"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        if (image_pattern_check_intent(str_from(wrong[i]), &(Diag){0}))
            fail_msg("'%s' is accepted", wrong[i]);
    for (size_t i = 0; i < COUNT_OF(right); i++)
        if (!image_pattern_check_intent(str_from(right[i]), &(Diag){0}))
            fail_msg("'%s' is refused", right[i]);
}

static void the_normal_form_is_what_the_node_pulls(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"nginx", "docker.io/library/nginx:latest"},
        {"registry-1.docker.io/nginx" AT, "docker.io/library/nginx" AT},
        {"localhost:5000", "docker.io/library/localhost:5000"},
        {"Corp:443/app:1" AT, "corp/app:1" AT},
        {"[::1]/app", "[::1]/app:latest"},
        {"not an image", "not an image"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_text(rows[i][0], image_normal_form(test_arena(), str_from(rows[i][0])), rows[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_glob_has_stars_sets_and_alternatives),
        cmocka_unit_test(no_spelling_escapes_a_glob),
        cmocka_unit_test(a_reference_that_is_too_long_is_covered_and_never_exempt),
        cmocka_unit_test(a_malformed_glob_is_refused),
        cmocka_unit_test(a_glob_that_misses_its_images_is_found),
        cmocka_unit_test(the_normal_form_is_what_the_node_pulls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

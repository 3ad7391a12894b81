#include "support/test.h"

#include "net/proxy.h"

static Str describe(const char *text) {
    Arena *arena = test_arena();
    Url url;
    Diag diag = {0};
    if (!url_parse(arena, str_from(text), "http", &url, &diag))
        return str_format(arena, "%s", diag.message);
    Str origin = url_origin(arena, &url), host = url_host_header(arena, &url);
    return str_format(arena, "%.*s|%.*s|%.*s|%.*s|%.*s", STR_ARG(origin), STR_ARG(host),
                      STR_ARG(url.user), STR_ARG(url.password), STR_ARG(url.path));
}

static void urls_are_taken_apart(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"HTTPS://Api.Test", "https://api.test:443|api.test|||"},
        {"api.test:8080/a/b?c#d", "http://api.test:8080|api.test:8080|||/a/b?c"},
        {"https://[::1]:6443/", "https://[::1]:6443|[::1]:6443|||/"},
        {"https://[fe80::1%25eth0]", "https://[fe80::1%eth0]:443|[fe80::1]|||"},
        {"socks5h://a%3Ab:c@d%2f@h:", "socks5://h:1080|h|a:b|c@d/|"},
        {"http://h:65535", "http://h:65535|h:65535|||"},
        {"http://h:65536", "the URL's port is not a number from 1 to 65535"},
        {"http://user:pass/word@h", "the URL's port is not a number from 1 to 65535"},
        {"http://[::1]x", "the URL's port is not a number from 1 to 65535"},
        {"http://user:100%@h", "the URL's user or password has a bad % escape"},
        {"http://[1.2.3.4]", "the URL has no IPv6 address between its brackets"},
        {"https://", "the URL has no valid host"},
        {"ftp://h", "the URL's scheme is not http, https or socks5"},
        {"http://h/\r\nA: b", "the URL holds a space or a control character"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(cases[i][0], describe(cases[i][0]), cases[i][1]);
}

static void no_proxy_is_read_as_go_reads_it(void **state) {
    (void)state;
    static const struct {
        const char *server, *exceptions, *want;
    } cases[] = {
        {"https://a.test", "", "secure"},
        {"http://a.test", "", "plain"},
        {"https://localhost", "", ""},
        {"https://127.9.9.9", "", ""},
        {"https://[::1]", "", ""},
        {"https://a.test", "x, *", ""},
        {"https://a.test", " A.Test ,", ""},
        {"https://b.a.test", "a.test", ""},
        {"https://ba.test", "a.test", "secure"},
        {"https://a.test", ".a.test,*.a.test", "secure"},
        {"https://b.a.test", "*.a.test", ""},
        {"https://a.test", "a.test:443", ""},
        {"https://a.test:6443", "a.test:443,:6443", "secure"},
        {"https://10.111.255.255", "10.96.0.0/12", ""},
        {"https://10.112.0.0", "10.96.0.0/12,10.112.0.0/33,::/0", "secure"},
        {"https://[::ffff:10.0.0.1]", "10.0.0.0/8", ""},
        {"https://10.0.0.1", "10.0.0.1:443", ""},
        {"https://10.0.0.1", "0.0.1,10.0.0.10", "secure"},
        {"https://[fd00::1]", "fd00::/8", ""},
        {"https://[fd00::1]", "fd00:0::1", ""},
        {"https://[fd00::1]", "[fd00::1]:443", ""},
        {"https://[fd00::1]", "[fd00::1]:80", "secure"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ProxySettings settings = {STR("secure:3128"), STR("socks5://plain"),
                                  str_from(cases[i].exceptions)};
        Url server, proxy;
        Diag diag = {0};
        assert_true(url_parse(test_arena(), str_from(cases[i].server), "", &server, &diag));
        assert_true(proxy_choose(test_arena(), &settings, &server, &proxy, &diag));
        Str what = str_format(test_arena(), "%s with '%s'", cases[i].server, cases[i].exceptions);
        expect_text(what.ptr, proxy.host, cases[i].want);
    }
}

static void references_are_resolved(void **state) {
    (void)state;
    static const struct {
        const char *reference, *want;
    } cases[] = {
        {"", "https://a.test:5000/b/c/d?q"},
        {"?x", "https://a.test:5000/b/c/d?x"},
        {"e#f", "https://a.test:5000/b/c/e"},
        {"./e/", "https://a.test:5000/b/c/e/"},
        {"..", "https://a.test:5000/b/"},
        {"../../../e", "https://a.test:5000/e"},
        {"/e/./f//g?to=https://x/../%2f+", "https://a.test:5000/e/f//g?to=https://x/../%2f+"},
        {"/sha256:e", "https://a.test:5000/sha256:e"},
        {"//B.test?x", "https://b.test:443/?x"},
        {"HTTP://u:p@[::1]/e", "http://[::1]:80/e"},
        {"socks5://b.test", "the URL's scheme is not http or https"},
        {"https:e?x=://b.test", "the URL's scheme is not http or https"},
        {"https:///e", "the URL has no valid host"},
        {"/e HTTP/1.1", "the URL holds a space or a control character"},
    };
    Arena *arena = test_arena();
    Url base, url;
    Diag diag = {0};
    assert_true(url_parse(arena, STR("https://u:p@a.test:5000/b/c/d?q"), "", &base, &diag));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool is_valid = url_resolve(arena, &base, str_from(cases[i].reference), &url, &diag);
        expect_text(cases[i].reference,
                    is_valid ? str_concat(arena, url_origin(arena, &url), url.path)
                             : str_from(diag.message),
                    cases[i].want);
        assert_true(!is_valid || url.user.len + url.password.len == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_are_taken_apart),
        cmocka_unit_test(references_are_resolved),
        cmocka_unit_test(no_proxy_is_read_as_go_reads_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support/cel.h"

static void takes_urls_apart(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[url('HTTP://u:p@Host:80/a?b#c')].map(u, [u.getScheme(), u.getHost(), "
         "u.getEscapedPath()])",
         .want = "[[\"http\", \"Host:80\", \"/a\"]]"},
        {"[url('x://[fe80::1%25en0]:')].map(u, [u.getHostname(), u.getPort()])",
         .want = "[[\"fe80::1%en0\", \"\"]]"},
        {"[url('mailto:a@b').getHost(), url('//a/b').getHost(), url('///a').getHost()]",
         .want = "[\"\", \"a\", \"\"]"},
        {"[url('/a%2Fb').getEscapedPath(), url('/a%2Fb é').getEscapedPath(), "
         "url('*').getEscapedPath()]",
         .want = "[\"/a%2Fb\", \"/a/b%20%C3%A9\", \"*\"]"},
        {"url('/?a=1+2&b&&a=%41&c=1;d&e=%z#f=1').getQuery()",
         .want = "{\"a\": [\"1 2\", \"A\"], \"b\": [\"\"]}"},
        {"[url('/a b') == url('/a%20b'), url('/a?') == url('/a'), url('/a#') == url('/a')]",
         .want = "[true, false, true]"},
        {"dyn(url('/')) == '/'", .error = "no such overload"},
    };
    EXPECT_CEL(cases);
}

static void refuses_what_go_refuses(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"url('')",
         .error = "URL parse error during conversion from string: parse \"\": empty url"},
        {"url('a/b')", .error = "URL parse error during conversion from string: parse \"a/b\": "
                                "invalid URI for request"},
        {"url(':a')", .error = "URL parse error during conversion from string: parse \":a\": "
                               "missing protocol scheme"},
        {"url('/\\n')", .error = "URL parse error during conversion from string: parse \"/\\n\": "
                                 "net/url: invalid control character in URL"},
        {"url('x://a:b')", .error = "URL parse error during conversion from string: parse "
                                    "\"x://a:b\": invalid port \":b\" after host"},
        {"url('x://a b')", .error = "URL parse error during conversion from string: parse \"x://a "
                                    "b\": invalid character \" \" in host name"},
        {"url('x://%41')", .error = "URL parse error during conversion from string: parse "
                                    "\"x://%41\": invalid URL escape \"%41\""},
        {"url('x://[::1')", .error = "URL parse error during conversion from string: parse "
                                     "\"x://[::1\": missing ']' in host"},
        {"url('x://[1.2.3.4]')", .error = "URL parse error during conversion from string: parse "
                                          "\"x://[1.2.3.4]\": invalid IP-literal"},
        {"url('x://a^@b')", .error = "URL parse error during conversion from string: parse "
                                     "\"x://a^@b\": net/url: invalid userinfo"},
        {"url('/?#%z')", .error = "URL parse error during conversion from string: parse \"/?#%z\": "
                                  "invalid URL escape \"%z\""},
        {"[isURL('/?#%z'), isURL('x://a#b')]", .want = "[true, false]"},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_urls_apart),
        cmocka_unit_test(refuses_what_go_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "report/junit.h"
#include "support/test.h"

static Str finished(Junit *junit) {
    Buf text = buf_in(test_arena());
    junit_finish(junit, STR("all"), &text);
    return buf_str(&text);
}

static void counts_each_suite_and_the_whole(void **state) {
    (void)state;
    Junit junit = {0};
    junit_add(&junit, &(JunitCase){STR("fine"), STR("a"), STR("a.yaml"), 3});
    junit_add(&junit, &(JunitCase){STR("wrong"), STR("a"), .outcome = JUNIT_FAILURE,
                                   .message = STR("no"), .details = STR("because")});
    junit_begin_suite(&junit, STR("b"));
    junit_add(&junit, &(JunitCase){STR("broken"), STR("b"), .outcome = JUNIT_ERROR});
    junit_add(&junit,
              &(JunitCase){STR("left"), STR("b"), .outcome = JUNIT_SKIPPED, .output = STR("said")});
    expect_text("the document", finished(&junit),
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<testsuites name=\"all\" tests=\"4\" failures=\"1\" errors=\"1\" skipped=\"1\">\n"
                "  <testsuite name=\"a\" tests=\"2\" failures=\"1\" errors=\"0\" skipped=\"0\">\n"
                "    <testcase name=\"fine\" classname=\"a\" file=\"a.yaml\" line=\"3\"/>\n"
                "    <testcase name=\"wrong\" classname=\"a\">\n"
                "      <failure message=\"no\">because</failure>\n"
                "    </testcase>\n"
                "  </testsuite>\n"
                "  <testsuite name=\"b\" tests=\"2\" failures=\"0\" errors=\"1\" skipped=\"1\">\n"
                "    <testcase name=\"broken\" classname=\"b\">\n"
                "      <error/>\n"
                "    </testcase>\n"
                "    <testcase name=\"left\" classname=\"b\">\n"
                "      <skipped/>\n"
                "      <system-out>said</system-out>\n"
                "    </testcase>\n"
                "  </testsuite>\n"
                "</testsuites>\n");
}

static void keeps_any_bytes_as_text(void **state) {
    (void)state;
    static const struct {
        Str given;
        const char *attribute, *content;
    } cases[] = {
        {STR_INIT("<a>&]]>"), "&lt;a&gt;&amp;]]&gt;", "&lt;a&gt;&amp;]]&gt;"},
        {STR_INIT("\"\t\r\n"), "&quot;&#9;&#13;&#10;", "\"&#9;&#13;\n"},
        {STR_INIT("\x7f\xc2\x85\u2028\U000e0041"), "&#x7f;&#x85;&#x2028;&#xe0041;",
         "&#x7f;&#x85;&#x2028;&#xe0041;"},
        {STR_INIT("\0\x1b"), "\\x00\\x1b", "\\x00\\x1b"},
        {STR_INIT("\xff\xed\xa0\x80"), "\\xff\\xed\\xa0\\x80", "\\xff\\xed\\xa0\\x80"},
        {STR_INIT("\uFFFE\uFFFF"), "\\ufffe\\uffff", "\\ufffe\\uffff"},
        {STR_INIT("é\uFFFD\U0001F600"), "é\uFFFD\U0001F600", "é\uFFFD\U0001F600"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Junit junit = {0};
        junit_add(&junit, &(JunitCase){.outcome = JUNIT_FAILURE,
                                       .message = cases[i].given,
                                       .details = cases[i].given});
        Str want = str_format(test_arena(), "<failure message=\"%s\">%s</failure>",
                              cases[i].attribute, cases[i].content);
        expect_contains(cases[i].attribute, finished(&junit), want.ptr);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(counts_each_suite_and_the_whole),
                                       cmocka_unit_test(keeps_any_bytes_as_text)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "data/build.h"
#include "install/covered_namespaces.h"
#include "support/test.h"

static Str coverage_of(const char *configurations, Value namespaces) {
    Buf text = buf_in(test_arena());
    covered_namespaces_write(&text, test_yaml(configurations), namespaces, STR("home"));
    return buf_str(&text);
}

static void goes_by_the_registered_selectors(void **state) {
    (void)state;
    Value namespaces = test_yaml("[{metadata: {name: a, labels: {team: a}}}, {metadata: {name: b}},"
                                 " {metadata: {name: home, labels: {team: a}}}]");
    expect_text("some",
                coverage_of("[{}, {webhooks: [{namespaceSelector: {matchLabels: {team: a}}}]}]",
                            namespaces),
                "Namespaces covered: a\nLeft out: b, home\n");
    expect_text("none", coverage_of("[{}]", namespaces),
                "Namespaces covered: none\nLeft out: a, b, home\n");
}

static void cuts_a_long_list(void **state) {
    (void)state;
    ListBuilder namespaces = {.arena = test_arena()};
    for (size_t i = 0; i < COVERED_NAMESPACES_MAX_NAMES + 2; i++)
        list_add(&namespaces, test_yaml("{metadata: {name: x}}"));
    expect_contains("long", coverage_of("[{webhooks: [{}]}]", list_finish(&namespaces)),
                    ", x and 2 more\nLeft out: none\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(goes_by_the_registered_selectors),
        cmocka_unit_test(cuts_a_long_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

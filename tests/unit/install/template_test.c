#include "data/json.h"
#include "install/template.h"
#include "support/test.h"

static void substitutes_variables_and_drops_lines(void **state) {
    (void)state;
    static const struct {
        const char *name, *text, *want;
    } cases[] = {
        {"a string stays a string", "a: ${word}", "{\"a\":\"on\"}"},
        {"structures", "a: [${map}, ${port}]", "{\"a\":[{\"k\":[1]},443]}"},
        {"inside quotes", "[\"${word}-x\", \"${port}\", \"${off}\"]",
         "[\"on-x\",\"443\",\"false\"]"},
        {"a value is not expanded", "a: ${tricky}", "{\"a\":\"${port} # if off\\n\\\"\"}"},
        {"characters that YAML refuses or folds", "- ${odd}", "[\"\x7f \xc2\x85 \xef\xbf\xbf\"]"},
        {"an unknown variable", "a: ${missing}", "{\"a\":null}"},
        {"if", "- 1 # if word\n- 2 # if off\n- 3 # if map\n- 4 # if none\n- 5 # if missing",
         "[1,3]"},
        {"unless", "- 1 # unless word\n- 2 # unless off\n- 3 # unless empty", "[2,3]"},
        {"a block goes with its first line",
         "a: # if off\n  b: 1 # if word\n\n# comment\n  c: 2\nd:\n  e: 3", "{\"d\":{\"e\":3}}"},
    };
    Value variables =
        test_yaml("{word: 'on', port: 443, 'off': false, map: {k: [1]}, none: [], empty: '',"
                  " odd: \"\\x7f \\u0085 \\uffff\","
                  " tricky: \"${port} # if off\\n\\\"\"}");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value expanded;
        Diag diag = {0};
        if (!template_expand(test_arena(), str_from(cases[i].text), variables, &expanded, &diag))
            fail_msg("%s: %s", cases[i].name, diag.message);
        expect_text(cases[i].name, json_text(test_arena(), expanded), cases[i].want);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(substitutes_variables_and_drops_lines)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

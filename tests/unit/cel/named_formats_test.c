#include "support/cel.h"

static void validates(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"['a-', 'A-', '-', 'Ab-'].map(s, !format.dns1123LabelPrefix().validate(s).hasValue())",
         .want = "[true, true, false, false]"},
        {"['123E4567e89b12d3a456426614174000', '123e4567', ''].map(s, "
         "!format.uuid().validate(s).hasValue())",
         .want = "[true, false, false]"},
        {"['aA==', 'aA', 'a===', ''].map(s, !format.byte().validate(s).hasValue())",
         .want = "[true, false, false, false]"},
        {"['2000-02-29', '1900-02-29', '2000-2-1'].map(s, !format.date().validate(s).hasValue())",
         .want = "[true, false, false]"},
        {"['2000-01-01t23:59:59.5z', '2000-01-01T00:00:00-01:00', '2000-01-01T24:00:00Z', "
         "'2000-01-01T00:00:00', '2000-01-01T00:00:00.Z'].map(s, "
         "!format.datetime().validate(s).hasValue())",
         .want = "[true, true, false, false, false]"},
        {"format.uri().validate('a').value()",
         .want = "[\"parse \\\"a\\\": invalid URI for request\"]"},
        {"format.qualifiedName().validate('/').value().size()", .want = "3"},
        {"[format.named('UUID').hasValue(), format.date() == format.datetime()]",
         .want = "[false, false]"},
        {"format.uuid().validate('').hasValue()", .want = "true", .cost = 20},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(validates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

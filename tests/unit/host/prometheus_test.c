#include "host/prometheus.h"
#include "support/test.h"

static void a_label_is_printable_and_tells_values_apart(void **state) {
    (void)state;
    static const struct {
        Str value;
        const char *want;
    } cases[] = {
        {STR_INIT("é日😀\ufffd"), "l=\"é日😀\ufffd\""},
        {STR_INIT("\"\n\\n\\"), "l=\"\\\"\\n\\\\n\\\\\""},
        {STR_INIT("\0\r\x7f"), "l=\"\\\\u0000\\\\u000d\\\\u007f\""},
        {STR_INIT("\xc2\x85\x85"), "l=\"\\\\u0085\\\\x85\""},
        {STR_INIT("\u2028\U000e0041"), "l=\"\\\\u2028\\\\U000e0041\""},
        {STR_INIT("\\u2028\\x85\\U"), "l=\"\\\\x5cu2028\\\\x5cx85\\\\x5cU\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buf out = buf_in(test_arena());
        prometheus_add_label(&out, "l", cases[i].value);
        expect_text(cases[i].want, buf_str(&out), cases[i].want);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_is_printable_and_tells_values_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "explain/walk.h"

#include "support/test.h"

static void values_and_their_copies_are_replaced(void **state) {
    (void)state;
    Value secret = test_yaml("type: Opaque\n"
                             "data: {a: c2VjcmV0}\n"
                             "stringData: {b: secret}\n"
                             "metadata:\n"
                             "  annotations:\n"
                             "    owner: ann\n"
                             "    copy: '{\"stringData\": {\"b\": \"secret\"}}'\n"
                             "    objectset.rio.cattle.io/applied: H4sIAAAA\n"
                             "    openshift.io/token-secret.value: secret\n");
    expect_value("redacted", explain_blank_secret(test_arena(), secret),
                 test_yaml("type: Opaque\n"
                           "data: {a: e30=}\n"
                           "stringData: {b: '{}'}\n"
                           "metadata:\n"
                           "  annotations:\n"
                           "    owner: ann\n"
                           "    copy: '{}'\n"
                           "    objectset.rio.cattle.io/applied: '{}'\n"
                           "    openshift.io/token-secret.value: '{}'\n"));
}

static void values_of_the_wrong_shape_are_dropped(void **state) {
    (void)state;
    expect_json(
        "misshapen",
        explain_blank_secret(test_arena(), test_yaml("{data: secret, stringData: [secret]}")),
        "{}");
    expect_json("null", explain_blank_secret(test_arena(), value_null()), "null");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_and_their_copies_are_replaced),
        cmocka_unit_test(values_of_the_wrong_shape_are_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

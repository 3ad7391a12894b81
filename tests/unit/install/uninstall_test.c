#include "install/uninstall.h"
#include "support/test.h"

#define OURS "labels: {app.kubernetes.io/name: usher, app.kubernetes.io/instance: u}"
#define TOKEN_OF(account) "annotations: {kubernetes.io/service-account.name: " account "}"

static void tells_a_users_objects_from_the_rest(void **state) {
    (void)state;
    static const struct {
        const char *kind, *metadata;
        bool expendable;
    } cases[] = {
        {"ConfigMap", "uid: listed", true},
        {"ConfigMap", "name: kube-root-ca.crt", true},
        {"ServiceAccount", "name: default", true},
        {"Secret", TOKEN_OF("u"), true},
        {"Pod", OURS, true},
        {"CiliumEndpoint", "ownerReferences: [{kind: Pod}]", true},
        {"Secret", "name: u-tls, " OURS, true},
        {"Secret", "name: u-tls", false},
        {"Secret", "name: u-copy, " OURS, false},
        {"ConfigMap", OURS, false},
        {"Secret", "name: default", false},
        {"Secret", TOKEN_OF("robot"), false},
        {"Pod", "labels: {app.kubernetes.io/name: usher, app.kubernetes.io/instance: v}", false},
        {"Pod", "labels: {app.kubernetes.io/name: usher-controller, app.kubernetes.io/instance: u}",
         true},
        {"Secret", "ownerReferences: [{kind: ClusterSecret}]", false},
    };
    InstallId id = {STR("u"), STR("home")};
    Value own = test_yaml("[{metadata: {uid: listed}}]");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str text = str_format(test_arena(), "{kind: %s, metadata: {%s}}", cases[i].kind,
                              cases[i].metadata);
        if (uninstall_is_expendable(id, own, test_yaml(text.ptr)) != cases[i].expendable)
            fail_msg("%s: expected %s", text.ptr, cases[i].expendable ? "true" : "false");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(tells_a_users_objects_from_the_rest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

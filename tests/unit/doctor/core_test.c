#include "support/test.h"

#include "doctor/checks.h"
#include "doctor/collect/read_only_guard.h"
#include "doctor/evidence/pod.h"
#include "doctor/samples/minimal_object.h"
#include "doctor/samples/sample.h"
#include "host/files.h"

#define CALL                                                                                       \
    "Internal error occurred: failed calling webhook \"a.b.c\": failed to call webhook: Post "     \
    "\"https://web.hooks.svc:443/x509:%20?timeout=2s\": "

static void errors_are_told_apart(void **state) {
    (void)state;
    static const struct {
        const char *message;
        DoctorSymptom want;
    } cases[] = {
        {CALL "context deadline exceeded", SYMPTOM_DEADLINE},
        {CALL "dial tcp 10.0.0.1:9876: i/o timeout", SYMPTOM_DIAL_TIMEOUT},
        {CALL "read tcp 10.0.0.2:1->10.0.0.1:9876: i/o timeout", SYMPTOM_DEADLINE},
        {CALL "net/http: request canceled while waiting for connection (Client.Timeout exceeded "
              "while awaiting headers)",
         SYMPTOM_DIAL_TIMEOUT},
        {CALL "Forbidden", SYMPTOM_PROXY},
        {CALL "proxyconnect tcp: dial tcp 10.0.0.1:3128: connect: connection refused",
         SYMPTOM_PROXY},
        {CALL "unexpected EOF", SYMPTOM_HUNG_UP},
        {CALL "x509: certificate is not valid for any names, but wanted to match a",
         SYMPTOM_NO_NAMES},
        {CALL "endpoints \"web\" not found", SYMPTOM_NO_ENDPOINTS},
        {"failed calling webhook \"a\": expected response.uid=\"1\", got \"\"",
         SYMPTOM_BAD_RESPONSE},
        {CALL "something new", SYMPTOM_OTHER},
        {"failed calling webhook \"a\": failed to call webhook: an error on the server "
         "(\"dial tcp: connection refused\") has prevented the request from succeeding",
         SYMPTOM_BAD_RESPONSE},
        {"conversion webhook for a.b/v1, Kind=C failed: Post \"https://a\": service \"web\" not "
         "found",
         SYMPTOM_NO_SERVICE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (symptom_of(str_from(cases[i].message)) != cases[i].want)
            fail_msg("%s gave %d", cases[i].message, symptom_of(str_from(cases[i].message)));
    Str denial = STR("admission webhook \"mine\" denied the request: " CALL "EOF");
    expect_text("a quoted failure", symptom_failed_webhook(denial), "");
    expect_text("the denier", symptom_denying_webhook(denial), "mine");
}

static void the_read_only_guard_refuses_every_write(void **state) {
    (void)state;
    static const struct {
        const char *method, *path;
        bool passes, passes_read_only;
    } cases[] = {
        {NULL, "/api/v1/pods", true, true},
        {"POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", true, true},
        {"POST", "/api/v1/namespaces/a/pods?dryRun=All", true, false},
        {"PATCH", "/api/v1/namespaces/a/pods/b?fieldManager=c&dryRun=All", true, false},
        {"POST", "/api/v1/namespaces/a/pods/https:b:1/proxy/hook", true, false},
        {"POST", "/api/v1/namespaces/a/pods", false, false},
        {"POST", "/api/v1/namespaces/a/pods?fieldManager=dryRun=All", false, false},
        {"POST", "/api/v1/namespaces/proxy/pods/proxy/eviction", false, false},
        {"POST", "/apis/example.com/v1/codereviews", false, false},
        {"PUT", "/api/v1/namespaces/a/pods/https:b:1/proxy/hook", false, false},
        {"DELETE", "/api/v1/namespaces/a/pods/b?dryRun=All", false, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        KubeRequest request = {cases[i].method, str_from(cases[i].path)};
        if (!read_only_guard_refusal(&request, false) != cases[i].passes ||
            !read_only_guard_refusal(&request, true) != cases[i].passes_read_only)
            fail_msg("%s %s", cases[i].method, cases[i].path);
    }
}

static void a_command_takes_each_word_whole(void **state) {
    (void)state;
    DoctorEvidence evidence = {.options.kubectl_flags = STR("--context c")};
    DoctorReport report = {test_arena(), &evidence, .id = "test"};
    DoctorFinding *finding = doctor_error(&report, NULL, "%s", "a\033[2J");
    finding_command(finding, "echo % % % | kubectl get %",
                    WORDS(STR("it's $(x) 100%"), STR(""), STR("a\nb"), STR("deployment/web")));
    expect_text("the command", finding->fix.items[0].text,
                "echo 'it'\\''s $(x) 100%' '' 'a\\nb' | kubectl --context c get deployment/web");
    expect_text("the summary", finding->summary, "a\\x1b[2J");
}

static void the_webhooks_port_is_found_among_others(void **state) {
    (void)state;
    static const struct {
        const char *container;
        int64_t port;
    } cases[] = {
        {"args: ['--metrics-addr=:8080', '--port', '8000', '--webhook-addr=0.0.0.0:9876']", 9876},
        {"command: [/server, -port, '8443']", 8443},
        {"env: [{name: HEALTH_PORT, value: '1'}, {name: WEBHOOK_PORT, value: '9876'}]", 9876},
        {"args: ['--redis-addr=redis:6379', '--import=2', '--listen=https://a:1']", 0},
        {"args: ['--port=70000', '--workers=4', '--port']", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str pod = str_format(test_arena(), "spec: {containers: [{%s}]}", cases[i].container);
        if (pod_port_setting(test_arena(), test_yaml(pod.ptr), 0).port != cases[i].port)
            fail_msg("%s", cases[i].container);
    }
}

static void samples_meet_selectors_and_schemas(void **state) {
    (void)state;
    Value selector = test_yaml("{matchLabels: {a: b}, matchExpressions: ["
                               "{key: c, operator: In, values: [d, e]}, {key: f, operator: Exists},"
                               "{key: c, operator: NotIn, values: [d]},"
                               "{key: g, operator: DoesNotExist}]}");
    expect_value("labels", sample_labels(test_arena(), selector),
                 test_yaml("{a: b, c: e, f: 'true'}"));
    Value schema =
        test_yaml("{type: object, properties: {spec: {type: object, required: [a, b, c],"
                  "properties: {a: {type: string, enum: [one]}, d: {type: string},"
                  "b: {type: integer, minimum: 3, exclusiveMinimum: true},"
                  "c: {type: array, minItems: 1, items: {type: string, maxLength: 2}}}}}}");
    expect_value("a minimal object", minimal_object_of_schema(test_arena(), schema),
                 test_yaml("spec: {a: one, b: 4, c: [pr]}"));
    Value huge = test_yaml("{type: array, minItems: 999999999, items: "
                           "{type: array, minItems: 999999999, items: {type: boolean}}}");
    assert_int_equal(value_item_count(minimal_object_of_schema(test_arena(), huge)), 1);
}

static void every_id_has_an_entry_and_every_entry_an_id(void **state) {
    (void)state;
    Str page;
    Diag diag = {0};
    assert_true(file_read(test_arena(), STR(PROJECT_ROOT "/docs/faults.md"), &page, &diag));
    StrVec ids = {0}; // several checks may report the same fault
    size_t entries = 0;
    for (const DoctorCheck *const *check = doctor_checks; *check; check++) {
        str_vec_add_unique(test_arena(), &ids, str_from((*check)->id));
        if (!str_contains(page, str_format(test_arena(), "\n### %s\n", (*check)->id)))
            fail_msg("docs/faults.md has no entry for %s", (*check)->id);
    }
    for (Str line; str_next_part(&page, '\n', &line);)
        entries += str_has_prefix(line, STR("### "));
    assert_int_equal(entries, ids.len);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_are_told_apart),
        cmocka_unit_test(the_read_only_guard_refuses_every_write),
        cmocka_unit_test(a_command_takes_each_word_whole),
        cmocka_unit_test(the_webhooks_port_is_found_among_others),
        cmocka_unit_test(samples_meet_selectors_and_schemas),
        cmocka_unit_test(every_id_has_an_entry_and_every_entry_an_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

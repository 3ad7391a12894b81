// Requests, replies, watch events and the output of exec plugins, tested without I/O.
#include "support/test.h"

#include "data/build.h"
#include "data/json.h"
#include "kube/config/exec_plugin.h"
#include "kube/rbac.h"
#include "kube/watch.h"

static void paths_and_queries_are_escaped(void **state) {
    (void)state;
    Arena *arena = test_arena();
    KubeTarget target = kube_target("apps/v1", "deployments", STR("ns"), STR("system:a?b é"));
    target.subresource = STR("scale");
    KubeRequest request = kube_apply(arena, target, value_empty_map(), "a&b", true);
    expect_text("path", request.path,
                "/apis/apps/v1/namespaces/ns/deployments/system:a%3Fb%20%C3%A9/scale"
                "?fieldManager=a%26b&force=true");
    assert_null(request.invalid);
    assert_non_null(kube_list(arena, kube_target("v1", "pods", STR("a/b"), STR(""))).invalid);

    Arena full = arena_make(0);
    assert_non_null(kube_get(&full, target).invalid);
}

static void warnings_are_read_from_every_header(void **state) {
    (void)state;
    KubeReply reply = {0};
    kube_reply_read_fields(test_arena(),
                           STR("warning: 299 - \"a, \\\"b\\\"\" \"a date\", 299 - \"c\"\r\n"
                               "X: \"no\"\r\nWarning: 299 - \"unended\\\r\n"),
                           &reply);
    assert_int_equal(reply.warnings.len, 3);
    expect_text("first", reply.warnings.items[0], "a, \"b\"");
    expect_text("second", reply.warnings.items[1], "c");
}

static bool note_event(void *data, Arena *arena, Str type, Value object, Diag *diag) {
    (void)diag;
    Str text = json_text(arena, object);
    buf_printf(data, "%.*s %.*s;", STR_ARG(type), STR_ARG(text));
    return true;
}

static Str feed(Str stream, size_t piece_size) {
    Buf partial = {0}, seen = buf_in(test_arena());
    Diag diag = {0};
    for (size_t at = 0; at < stream.len && !diag.message[0]; at += piece_size) {
        Str piece = str_slice(stream, at, at + piece_size);
        if (!kube_watch_feed(&partial, piece, note_event, &seen, &diag))
            buf_add_cstr(&seen, diag.message);
    }
    buf_free(&partial);
    return buf_str(&seen);
}

static void events_are_the_same_however_the_stream_is_cut(void **state) {
    (void)state;
    Str stream = STR("{\"type\":\"ADDED\",\"object\":{\"a\":\"\\n\"}}\n\n"
                     "{\"type\":\"BOOKMARK\",\"object\":{}}\r\n{\"type\":\"DELETED\"}\n{}\n");
    for (size_t size = 1; size <= stream.len; size++)
        expect_text("events", feed(stream, size),
                    "ADDED {\"a\":\"\\n\"};BOOKMARK {};a watch event has no object");
    expect_contains("not JSON", feed(STR("<html>\n"), 3), "a watch event is not JSON");
}

static void an_event_has_a_size_limit(void **state) {
    (void)state;
    Buf line = {0};
    buf_add_repeat(&line, 'x', KUBE_MAX_WATCH_EVENT + 1);
    expect_text("at it", feed(str_skip(buf_str(&line), 1), 8 * MIB), "");
    expect_text("over it", feed(buf_str(&line), 8 * MIB), "a watch event is over 32 MiB");
    buf_free(&line);
}

static void a_plugins_answer_is_checked(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"v", "{token: t}", "0"},
        {"v", "{token: t, expirationTimestamp: null}", "0"},
        {"v", "{token: t, expirationTimestamp: '1970-01-01T01:01:00.5+01:00'}", "60"},
        {"v", "{token: t, expirationTimestamp: '0001-01-01T00:00:00Z'}", "1"},
        {"v", "{token: t, expirationTimestamp: soon}",
         "gave an expirationTimestamp that is not RFC 3339"},
        {"v", "{clientKeyData: k}", "gave only one of a certificate and its key"},
        {"v", "{}", "gave neither a token nor a certificate"},
        {"v", "[", "did not print an ExecCredential"},
        {"w", "{token: t}", "answered in 'w', but the kubeconfig asks for v"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Arena *arena = test_arena();
        Str output = str_format(arena, "kind: ExecCredential\napiVersion: %s\nstatus: %s",
                                cases[i][0], cases[i][1]);
        KubeExecCredential issued;
        Diag diag = {0};
        Str got = kube_exec_parse(arena, STR("v"), output, &issued, &diag)
                      ? str_format(arena, "%lld", (long long)issued.expires_at)
                      : str_from(diag.message);
        expect_text(cases[i][1], got, cases[i][2]);
    }
}

static void rules_follow_from_needs(void **state) {
    (void)state;
    Arena *arena = test_arena();
    PolicyNeeds needs = {.schemas = STR("p")};
    KindInfoVec guessed = {0};
    Value rules;
    assert_true(kube_rules_by_namespace(arena, &needs, NULL, &rules, &guessed));
    expect_json("none", rules, "{\"\":[]}");

    Gvk kinds[] = {gvk_make(STR("z.test/v1"), STR("Policy")), gvk_make(STR("v1"), STR("Namespace")),
                   gvk_make(STR("b.test/v1"), STR("Goose")), gvk_make(STR("v1"), STR("ConfigMap")),
                   gvk_make(STR("z.test/v2"), STR("Policy"))};
    KindInfo goose = {kinds[2], STR("geese")};
    needs = (PolicyNeeds){.namespaces = STR("p"), .authorizer = STR("p")};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        assert_true(VEC_PUSH(arena, &needs.watches, (PolicyWatch){kinds[i], STR("team")}));
    assert_true(
        kube_rules_by_namespace(arena, &needs, &(KindInfoVec){&goose, 1, 1}, &rules, &guessed));
    expect_value(
        "all", rules,
        test_yaml("'':\n"
                  "- {apiGroups: [''], resources: [namespaces], verbs: [get, list, watch]}\n"
                  "- apiGroups: [authorization.k8s.io]\n"
                  "  resources: [subjectaccessreviews]\n"
                  "  verbs: [create]\n"
                  "- {apiGroups: [b.test], resources: [geese], verbs: [list, watch]}\n"
                  "team:\n"
                  "- {apiGroups: [''], resources: [configmaps], verbs: [list, watch]}\n"
                  "- {apiGroups: [z.test], resources: [policies], verbs: [list, watch]}\n"));
    assert_int_equal(guessed.len, 1); // one guess serves both versions
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_and_queries_are_escaped),
        cmocka_unit_test(warnings_are_read_from_every_header),
        cmocka_unit_test(events_are_the_same_however_the_stream_is_cut),
        cmocka_unit_test(an_event_has_a_size_limit),
        cmocka_unit_test(a_plugins_answer_is_checked),
        cmocka_unit_test(rules_follow_from_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support/test.h"

#include "base/base64.h"
#include "doctor/evidence/response.h"

#define V1 "admission.k8s.io/v1"
#define BETA "admission.k8s.io/v1beta1"
#define REPLY(fields) "{apiVersion: " V1 ", kind: AdmissionReview, response: {uid: u, " fields "}}"
#define PATCHED REPLY("allowed: true, patchType: JSONPatch, patch: '%s'")

typedef struct {
    const char *name, *answer, *patch; // the patch goes where the answer has %s
    DoctorResponseKind want;
    const char *words;
    const char *version;
    DoctorWebhookKind kind;
} ResponseCase;

// clang-format off
static const ResponseCase cases[] = {
    {"allowed", REPLY("allowed: true"), .want = RESPONSE_ALLOWED},
    {"no verdict is a denial", REPLY("status: {message: no way}"), .want = RESPONSE_DENIED,
     "no way"},
    {"null fields", REPLY("allowed: true, patch: null, patchType: null"), .want = RESPONSE_ALLOWED},
    {"a verdict in quotes", REPLY("allowed: 'true'"), .want = RESPONSE_MALFORMED,
     "response.allowed"},
    {"a patch that is not encoded", REPLY("allowed: true, patch: []"), .want = RESPONSE_MALFORMED,
     "response.patch is a list"},
    {"a type with no patch", REPLY("allowed: true, patchType: JSONPatch"),
     .want = RESPONSE_MALFORMED, "but not response.patch"},
    {"another type", REPLY("allowed: true, patchType: Merge, patch: W10="),
     .want = RESPONSE_MALFORMED, "not JSONPatch"},
    {"a patch that is no list", PATCHED, "{}", RESPONSE_MALFORMED, "not a JSON list"},
    {"a null patch", PATCHED, "null", RESPONSE_ALLOWED},
    {"a validator's patch", PATCHED, "[]", RESPONSE_MALFORMED, "validating", V1, WEBHOOK_VALIDATING},
    {"an older version", "{apiVersion: " BETA ", response: {uid: u}}", .want = RESPONSE_MALFORMED,
     "answers in " BETA},
    {"a newer version", REPLY("allowed: true"), .want = RESPONSE_MALFORMED, "answers in " V1, BETA},
    {"v1beta1 needs no envelope, uid or type", "{response: {allowed: true, patch: W10=}}",
     .want = RESPONSE_ALLOWED, .version = BETA},
    {"but it needs a response", "{}", .want = RESPONSE_MALFORMED, "no response", BETA},
};
// clang-format on

static DoctorResponse respond(const ResponseCase *one) {
    Arena *arena = test_arena();
    Buf text = buf_in(arena);
    Str before, after;
    bool has_patch = str_cut(str_from(one->answer), '%', &before, &after);
    buf_add(&text, before);
    base64_encode(&text, str_from(one->patch));
    buf_add(&text, str_skip(after, has_patch));
    Str sent = str_format(arena, "{apiVersion: %s, request: {uid: u, object: {a: {}}}}",
                          one->version ? one->version : V1);
    DoctorReview review = {.sent = test_yaml(sent.ptr),
                           {{KUBE_FETCH_OK}, .status = 200, .json = test_yaml(buf_cstr(&text))}};
    return response_of_review(arena, &(DoctorWebhook){one->kind}, &review);
}

static void responses_are_read_as_the_api_server_would(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DoctorResponse got = respond(&cases[i]);
        if (got.kind != cases[i].want)
            fail_msg("%s: kind %d, not %d: %.*s", cases[i].name, got.kind, cases[i].want,
                     STR_ARG(got.text));
        if (cases[i].words)
            expect_contains(cases[i].name, got.text, cases[i].words);
    }
}

static void a_malformed_response_may_show_which_version_the_server_speaks(void **state) {
    (void)state;
    static const struct {
        const char *asked, *answer, *want;
    } versions[] = {
        {V1, "{apiVersion: " BETA ", kind: AdmissionReview, response: {uid: u}}", "v1beta1"},
        {V1, "{response: {uid: u}}", "v1beta1"},
        {V1, "{kind: AdmissionReview, response: {uid: u}}", "v1beta1"},
        {BETA, REPLY("allowed: true"), "v1"},
        {V1, "{apiVersion: v1, kind: Status}", ""},
        {V1, "{kind: Status}", ""},
        {V1, "[]", ""},
        {V1, REPLY("allowed: 'true'"), ""},
        {BETA, "{}", ""},
    };
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        DoctorResponse got =
            respond(&(ResponseCase){.answer = versions[i].answer, .version = versions[i].asked});
        expect_text(versions[i].answer, str_from(got.spoken_version), versions[i].want);
    }
}

static void the_first_failing_operation_is_named(void **state) {
    (void)state;
    DoctorResponse got = respond(&(ResponseCase){.answer = PATCHED,
                                                 "[{\"op\":\"add\",\"path\":\"/a/b\",\"value\":{}},"
                                                 "{\"op\":\"add\",\"path\":\"/a/b/c\",\"value\":1},"
                                                 "{\"op\":\"add\",\"path\":\"/x/y\",\"value\":1},"
                                                 "{\"op\":\"remove\",\"path\":\"/z\"}]"});
    assert_int_equal(got.kind, RESPONSE_BAD_PATCH);
    expect_text("path", value_text(got.operation, "path"), "/x/y");
}

static void a_denial_may_quote_a_patch_error(void **state) {
    (void)state;
    assert_true(
        refusal_is_patch_error(STR("Internal error occurred: add operation does not apply")));
    assert_false(refusal_is_patch_error(
        STR("admission webhook \"a\" denied the request: add operation does not apply")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(responses_are_read_as_the_api_server_would),
        cmocka_unit_test(a_malformed_response_may_show_which_version_the_server_speaks),
        cmocka_unit_test(the_first_failing_operation_is_named),
        cmocka_unit_test(a_denial_may_quote_a_patch_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

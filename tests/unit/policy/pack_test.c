#include "cel/libraries.h"
#include "cel/program.h"
#include "cel/to_json.h"
#include "policy/pack/pack.h"
#include "support/test.h"

static const char sample[] = "apiVersion: admissionregistration.k8s.io/v1\n"
                             "kind: ValidatingAdmissionPolicy\n"
                             "metadata:\n"
                             "  annotations:\n"
                             "    usher.internal/settings: |\n"
                             "      time: {type: seconds, minimum: 0, maximum: 864000}\n"
                             "      count: {type: int}\n"
                             "      flag: {type: bool}\n"
                             "      text: {type: string}\n"
                             "      thing: {type: object, required: true, description: A thing}\n"
                             "      names: {type: images}\n"
                             "      cert: {type: pem}\n"
                             "spec:\n"
                             "  variables:\n"
                             "    - {name: time, expression: '1'}\n"
                             "    - {name: count, expression: '1'}\n"
                             "    - {name: names, expression: '[]'}\n"
                             "    - {name: cert, expression: \"''\"}\n"
                             "    - {name: flag, expression: 'true'}\n"
                             "    - {name: text, expression: \"''\"}\n"
                             "    - {name: thing, expression: 'dyn({})'}\n"
                             "---\n"
                             "apiVersion: admissionregistration.k8s.io/v1\n"
                             "kind: ValidatingAdmissionPolicyBinding\n"
                             "spec:\n"
                             "  matchResources:\n"
                             "    objectSelector: {matchLabels: {tier: web}}\n";

// The required setting is given first, unless `assignment` is NULL.
static bool fill(const char *assignment, int release, Pack *pack, Diag *diag) {
    Str given[] = {STR("sample.thing={}"), str_from(assignment)};
    StrVec assignments = {given, assignment ? COUNT_OF(given) : 0};
    assert_true(pack_read(test_arena(), STR("sample"), str_from(sample), pack, diag));
    return pack_fill(test_arena(), pack, &assignments, release, diag);
}

static Value evaluate(Str expression) {
    Source source = {STR("setting"), expression};
    const CelProgram *program;
    Diag diag = {0};
    if (!cel_compile(test_arena(), &(CelEnv){.libraries = cel_native_libraries, .release = 34},
                     &source, &program, &diag))
        return value_string(str_copy(test_arena(), str_from(diag.message)));
    CelEval eval = {.arena = test_arena(), .cost_limit = CEL_COST_LIMIT};
    return cel_to_json(&eval, cel_run(program, &eval), CEL_JSON_DISPLAY);
}

static void a_setting_evaluates_to_what_was_typed(void **state) {
    (void)state;
    static const struct {
        size_t setting;
        const char *assignment, *want;
    } cases[] = {
        {0, "sample.time=0", "0"},
        {0, "sample.time=10d", "864000"},
        {0, "sample.time=1h30m5s", "5405"},
        {0, "sample.time=\"90m\"", "5400"},
        {1, "sample.count=-9223372036854775808", "-9223372036854775808"},
        {2, "sample.flag=off", "false"},
        {3, "sample.text=", "\"\""},
        {3, "sample.text=a=b.c", "\"a=b.c\""},
        {3, "sample.text=x' + \"y\" + \\z", "\"x' + \\\"y\\\" + \\\\z\""},
        {3, "sample.text=\"\\n---\\n\\0\\x85é😀\"", "\"\\n---\\n\\u0000\\u0085é😀\""},
        {4, "sample.thing={a: [1, b, null, {}], c: 0.5, d: 1e30, e: [], f: {g: h}}",
         "{\"a\": [1, \"b\", null, {}], \"c\": 0.5, \"d\": 1e30, \"e\": [], \"f\": {\"g\": "
         "\"h\"}}"},
        {5, "sample.names=*.example/{a,b}", "[\"*.example/{a,b}\"]"},
        {5, "sample.names=[a/*, 'b']", "[\"a/*\", \"b\"]"},
        {5, "sample.names=[]", "[]"},
        {6, "sample.cert=-----BEGIN A\nb", "\"-----BEGIN A\\nb\""},
        {6, "sample.cert=\"-----BEGIN A\\nb\"", "\"-----BEGIN A\\nb\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Pack pack;
        Diag diag = {0};
        assert_true(fill(cases[i].assignment, 0, &pack, &diag));
        Str expression = value_str(pack.settings.items[cases[i].setting].expression.value);
        expect_json(cases[i].assignment, evaluate(expression), cases[i].want);
    }
}

static void a_bad_setting_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {NULL, "needs the setting 'thing' (add --set sample.thing=VALUE (object: A thing))"},
        {"sample.time=-1m", "sample.time must be at least 0 seconds, not '-1m'"},
        {"sample.time=864001", "must be at most 864000 seconds"},
        {"sample.time=9223372036854775807d", "must be at most 864000 seconds"},
        {"sample.time=1.5h", "must be whole seconds"},
        {"sample.time=1h30", "must be whole seconds"},
        {"sample.time='60'", "must be whole seconds"},
        {"sample.time=", "must be whole seconds"},
        {"sample.count=1m", "sample.count must be a whole number, not '1m'"},
        {"sample.flag=null", "must be true or false"},
        {"sample.text=1.10", "put it in quotes"},
        {"sample.names=[1]", "must be a pattern, or a list of them"},
        {"sample.names=", "must be a pattern, or a list of them"},
        {"sample.names=a/*,b/*", "the glob 'a/*,b/*' matches no image"},
        {"sample.cert=ca.pem", "must be PEM text, not 'ca.pem' (for the text of a file"},
        {"sample.thing=[]", "must be an object"},
        {"sample.thing={a: ", "invalid YAML"},
        {"sample.Flag=true", "has no setting 'Flag' (did you mean 'flag'?)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Pack pack;
        Diag diag = {0};
        assert_false(fill(cases[i][0], 0, &pack, &diag));
        Buf text = buf_in(test_arena());
        diag_render_brief(&text, &diag);
        expect_contains(cases[i][1], buf_str(&text), cases[i][1]);
    }
}

static void a_map_of_settings_says_which_one_is_wrong(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{thing: {}, count: 2}", ""},
        {"{thing: {}, count: many}", "many"},
        {"{thing: {}, cuont: 2}", "cuont"},
        {"{count: 2}", "{count: 2}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Pack pack;
        Diag diag = {0};
        assert_true(pack_read(test_arena(), STR("sample"), str_from(sample), &pack, &diag));
        bool is_filled =
            pack_fill_from_map(test_arena(), &pack, test_documents(cases[i][0]).items[0], 0, &diag);
        expect_text(cases[i][0], is_filled ? STR("") : span_text(diag.span), cases[i][1]);
    }
}

static void export_keeps_the_selector_that_a_binding_has(void **state) {
    (void)state;
    Pack pack;
    Diag diag = {0};
    PolicyOptions options = {.release = 29, .object_selector = STR("tier=db,team")};
    assert_true(fill("sample.count=2", options.release, &pack, &diag));
    assert_true(pack_export(test_arena(), &pack, &options, &diag));
    expect_value("binding", pack.documents.items[1].value,
                 test_yaml("apiVersion: admissionregistration.k8s.io/v1beta1\n"
                           "kind: ValidatingAdmissionPolicyBinding\n"
                           "spec:\n"
                           "  matchResources:\n"
                           "    objectSelector:\n"
                           "      matchLabels: {tier: web}\n"
                           "      matchExpressions:\n"
                           "        - {key: tier, operator: In, values: [db]}\n"
                           "        - {key: team, operator: Exists}\n"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_setting_evaluates_to_what_was_typed),
        cmocka_unit_test(a_bad_setting_is_refused),
        cmocka_unit_test(a_map_of_settings_says_which_one_is_wrong),
        cmocka_unit_test(export_keeps_the_selector_that_a_binding_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support/test.h"

#include "k8s/schema/validate.h"

static Node node_of(const char *yaml) {
    return node_field(test_documents(str_format(test_arena(), "it: %s", yaml).ptr).items[0], "it");
}

// The message, or "" if the value is valid.
static Str problem_of(const char *schema, const char *value) {
    Diag diag = {0};
    bool is_valid =
        schema_check_openapi(test_arena(), node_of(schema), false, &diag) &&
        schema_validate(test_arena(), node_of(schema).value, node_of(value), "v", &diag);
    assert_int_equal(is_valid, diag.message[0] == '\0');
    return str_copy(test_arena(), str_from(diag.message));
}

static void each_keyword_accepts_and_refuses(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        const char *schema, *good, *bad, *message;
    } cases[] = {
        {"{type: string}", "a", "1", "v must be a string, not an integer"},
        {"{type: integer}", "2.0", "2.5", "v must be a whole number, not a fractional number"},
        {"{type: number}", "2", "'2'", "v must be a number, not a string"},
        {"{type: boolean, nullable: true}", "null", "[]", "v must be true or false, not a list"},
        {"{x-kubernetes-int-or-string: true}", "5%", "{}",
         "v must be a whole number or a string, not a map"},
        {"{enum: [a, 1]}", "1", "b", "v must be one of [\"a\",1]"},
        {"{minimum: 1}", "1", "0.5", "v must be at least 1"},
        {"{maximum: 2, exclusiveMaximum: true}", "1", "2", "v must be below 2"},
        {"{multipleOf: 0.1}", "0.3", "0.35", "v must be a multiple of 0.1"},
        {"{maxLength: 1}", "é", "ab", "v must have at most 1 character"},
        {"{pattern: 'b+$'}", "abb", "ba", "v must match 'b+$'"},
        {"{minItems: 2}", "[1, 1]", "[1]", "v must have at least 2 items"},
        {"{items: {type: string}}", "[a]", "[a, null]", "v[1] must be a string, not null"},
        {"{x-kubernetes-list-type: set}", "[a, b]", "[a, b, a]", "v[2] repeats an earlier item"},
        {"{x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k]}", "[{k: 1}, {k: 2}]",
         "[{k: 1, a: 1}, {k: 1}]", "v[1] repeats an earlier item"},
        {"{required: [a]}", "{a: 1}", "{b: 1}", "v needs the field 'a'"},
        {"{maxProperties: 1}", "{a: 1}", "{a: 1, b: 1}", "v must have at most 1 field"},
        {"{properties: {a: {}}, additionalProperties: {type: string}}", "{a: 1, b: x}", "{b: 1}",
         "v.b must be a string, not an integer"},
        {"{additionalProperties: false}", "{}", "{b: 1}", "v may not have the field 'b'"},
        {"{allOf: [{minimum: 1}, {maximum: 2}]}", "2", "3", "v must be at most 2"},
        {"{anyOf: [{required: [a]}, {required: [b]}]}", "{b: 1}", "{}",
         "v must fit at least one schema of `anyOf`"},
        {"{oneOf: [{required: [a]}, {required: [b]}]}", "{b: 1}", "{a: 1, b: 1}",
         "v must fit exactly one schema of `oneOf`"},
        {"{not: {enum: [a]}}", "b", "a", "v must fit anything but the schema of `not`"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_text(cases[i].schema, problem_of(cases[i].schema, cases[i].good), "");
        expect_text(cases[i].schema, problem_of(cases[i].schema, cases[i].bad), cases[i].message);
    }
}

static const char *repeated(const char *before, const char *each, size_t count, const char *after) {
    Buf text = buf_in(test_arena());
    buf_add_cstr(&text, before);
    for (size_t i = 0; i < count; i++)
        buf_add_cstr(&text, each);
    buf_add_cstr(&text, after);
    return str_copy(test_arena(), buf_str(&text)).ptr;
}

static const char *nested(size_t levels) {
    return repeated(repeated("", "{items: ", levels - 1, "{"), "}", levels, "");
}

static void a_bad_schema_or_too_much_work_is_refused(void **state) {
    (void)state;
    expect_contains("type", problem_of("{properties: {a: {type: int}}}", "1"), "no type 'int'");
    expect_contains("pattern", problem_of("{items: {pattern: '('}}", "1"), "missing closing )");
    expect_text("deep", problem_of(nested(100), "1"), "");
    expect_contains("deeper", problem_of(nested(101), "1"), "at most 100 levels");

    const char *schema = repeated("{items: {enum: [", "0, ", 2500, "1]}}");
    expect_text("work", problem_of(schema, repeated("[", "1, ", 1900, "]")), "");
    expect_contains("more work", problem_of(schema, repeated("[", "1, ", 2100, "]")), "too long");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_keyword_accepts_and_refuses),
        cmocka_unit_test(a_bad_schema_or_too_much_work_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

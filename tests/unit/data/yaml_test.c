#include "data/documents.h"
#include "data/json.h"
#include "data/yaml.h"
#include "support/test.h"

// The documents as JSON, one after another; or the error.
static Str read_bytes(Str bytes) {
    NodeVec documents = {0};
    Diag diag = {0};
    Buf text = buf_in(test_arena());
    if (!documents_read(test_arena(), STR("f"), bytes, DOCUMENTS_FLATTEN_LISTS, &documents, &diag))
        diag_render_brief(&text, &diag);
    for (size_t i = 0; i < documents.len && !diag.message[0]; i++)
        json_write(&text, documents.items[i].value, JSON_COMPACT);
    return buf_str(&text);
}

static void expect_rows(const char *const (*rows)[2], size_t count) {
    for (size_t i = 0; i < count; i++)
        expect_text(rows[i][0], read_bytes(str_from(rows[i][0])), rows[i][1]);
}

static void scalars_mean_what_they_mean_to_kubectl(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"[TRUE, True, tRUE, TRue, NO, nO, Y, NULL, nul, .iNf, +.nan, .Nan, ~a]",
         "[true,true,\"tRUE\",\"TRue\",false,\"nO\",true,null,\"nul\",\".iNf\",\"+.nan\",\".Nan\","
         "\"~a\"]"},
        {"[y, Yes, ON, n, off, yEs, 'yes', ~, Null]",
         "[true,true,true,false,false,\"yEs\",\"yes\",null,null]"},
        {"[0644, 0o644, 0X1f, -0b11, 1_000, 089, +1, _1]", "[420,420,31,-3,1000,89,1,\"_1\"]"},
        {"[1.0, 1e3, .5, 1., 1.10, 1e21, 1e400, 1.2.3]",
         "[1,1000,0.5,1,1.1,1e+21,\"1e400\",\"1.2.3\"]"},
        {"[18446744073709551615, -9223372036854775808]",
         "[18446744073709552000,-9223372036854775808]"},
        {"- 1:30\n- 2024-05-01\n- inf", "[\"1:30\",\"2024-05-01\",\"inf\"]"},
        {"[!!str 1, !!int '2', !!float 3, !!binary aGk=, !x 4]", "[\"1\",2,3,\"hi\",\"4\"]"},
        {"n: 1\non: 2\n0x10: 3\n1.50: 4", "{\"false\":1,\"true\":2,\"16\":3,\"1.5\":4}"},
        {"a: 1\nb: 2\na: 3", "{\"a\":3,\"b\":2}"},
    };
    expect_rows(rows, COUNT_OF(rows));
}

static void a_merge_applies_where_it_stands(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"- &a {x: 1, z: 1}\n- {x: 2, <<: *a, z: 2}", "[{\"x\":1,\"z\":1},{\"x\":1,\"z\":2}]"},
        {"- &a {x: 1}\n- &b {x: 2}\n- <<: [*a, *b]", "[{\"x\":1},{\"x\":2},{\"x\":1}]"},
        {"'<<': 1", "{\"<<\":1}"},
    };
    expect_rows(rows, COUNT_OF(rows));
}

static void files_are_split_and_lists_flattened(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"---\na: 1\n--- # two\n\n---\n# nothing\n---\nb: 2\n...\n]]\n---", "{\"a\":1}{\"b\":2}"},
        {"\xef\xbb\xbf# caf\xe9\r\na: |\r\n  x\r\n  y\r\n", "{\"a\":\"x\\ny\\n\"}"},
        {"{\"a\": 2.0}\n\t{\"b\": \"\\/\"}", "{\"a\":2}{\"b\":\"/\"}"},
        {"{\"kind\": \"AdmissionReview\", \"a\": 2.0}", "{\"kind\":\"AdmissionReview\",\"a\":2.0}"},
        {"{a: 1}\n---\n{b: 2}", "{\"a\":1}{\"b\":2}"},
        {"{\"a\": 1}\n---\n{\"b\": 2}", "{\"a\":1}{\"b\":2}"},
        {"{apiVersion: v1, kind: PodList, items: [{a: 1}, {kind: List, items: [{kind: X}]}]}",
         "{\"a\":1,\"apiVersion\":\"v1\",\"kind\":\"Pod\"}{\"kind\":\"X\"}"},
    };
    expect_rows(rows, COUNT_OF(rows));
    expect_text("UTF-16LE", read_bytes(STR("\xff\xfe[\0\x3d\xd8\x00\xde]\0\r\0\n\0")), "[\"😀\"]");
    expect_text("UTF-16BE", read_bytes(STR("\xfe\xff\0[\0\xe9\0]")), "[\"é\"]");
    expect_contains("no mark", read_bytes(STR("a\0:\0")), "f:1:2: this is not text");
}

static void errors_name_their_line(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"a: 1\n---\né: c ? x : y", "f:3:10: invalid YAML: mapping values are not allowed"},
        {"a:\n\tb: 1", "indent with spaces"},
        {"a: 1\n---\nb: 'x\n\nc: 2", "that starts on line 3"},
        {"a: 1\n--- b: 2", "f:2:5: only a comment may follow"},
        {"a: &x 1\n---\nb: *x", "f:3:4: unknown anchor 'x'"},
        {"&a [*a]", "unknown anchor 'a'"},
        {"a: .inf", "f:1:4: JSON has no infinity"},
        {"a: {{ .Values.x }}", "render it first"},
        {"~: 1", "a key cannot be null"},
        {"<<: 1", "'<<' takes a map"},
        {"a: !!int x", "'x' is not a !!int"},
        {"a: \"\x01\"", "f:1:5: invalid YAML: control characters"},
        {"{\"a\": 1,\n \"b\": [}", "f:2:8: invalid JSON: expected a value"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_contains(rows[i][0], read_bytes(str_from(rows[i][0])), rows[i][1]);
}

static void aliases_cannot_blow_up(void **state) {
    (void)state;
    Buf text = buf_in(test_arena());
    buf_add_cstr(&text, "a0: &a0 [x]\n");
    for (int i = 1; i < 60; i++) {
        buf_printf(&text, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
        if (i == 5)
            expect_contains("a few", read_bytes(buf_str(&text)), "\"a5\":[[[[[[\"x\"]");
    }
    expect_contains("many", read_bytes(buf_str(&text)), "excessive aliasing");
}

// The text of the file that the word `here` inside the string at `a.b` maps to, and its position.
static void expect_place(const char *file, const char *want) {
    Node node = node_path(test_documents(file).items[0], "a.b");
    Span span = node_span_within(node, str_find(value_str(node.value), STR("here")), 4);
    SourcePosition position = span_position(span);
    Str text = str_slice(span.source->text, span.start, span.start + span.len);
    expect_text(
        file,
        str_format(test_arena(), "%zu:%zu %.*s", position.line, position.column, STR_ARG(text)),
        want);
}

static void a_place_inside_a_scalar_is_found_in_the_file(void **state) {
    (void)state;
    expect_place("é: 1\na:\n  b: é here x", "3:8 here");
    expect_place("a:\n  b: one\n    two here", "3:9 here");
    expect_place("a:\n  b: >- # note\n    one\n\n      two here\n", "5:11 here");
    expect_place("a:\n  b: &x !!str 'it''s here'", "2:22 here");
    expect_place("a:\n  b: \"\\\"\\n\\u00e9\\\n   h\\x65re\"", "3:4 h\\x65re");
    expect_place("x: &x {b: see here}\na: {<<: *x}", "1:15 here");
    expect_place("{\"a\": {\"b\": 0,\n\"\\u0062\": \"\\ud83d\\ude00\\u003c here\"}}", "2:31 here");
}

static void what_is_written_reads_back(void **state) {
    (void)state;
    static const char *const strings[] = {
        "",     " a",   "a ", "yes",  "1.0",       "0x1",    "~",     "-",       "- a",   "--x",
        "---",  "a: b", "a:", "a #b", "a\nb",      "a\n",    "a\n\n", "\na",     " a\nb", "a\n b",
        "a\tb", "\x7f", "<<", "*a",   "a\n---\nb", "\u2028", "1:30",  "a \n \n", "'a'",   "a\r\nb",
    };
    for (size_t i = 0; i <= COUNT_OF(strings); i++) {
        Str string =
            i < COUNT_OF(strings) ? str_from(strings[i]) : str_format(test_arena(), "%02000d!", 0);
        const char *json = json_text(test_arena(), value_string(string)).ptr;
        Value value = test_json(
            str_format(test_arena(), "{%s: [%s, {%s: %s, \"e\": {}}, [[], 1.5, null]], \"z\": %s}",
                       json, json, json, json, json)
                .ptr);
        Buf text = buf_in(test_arena());
        yaml_write(&text, value);
        expect_value(buf_cstr(&text), test_yaml(buf_cstr(&text)), value);
        const char *flow = str_copy(test_arena(), yaml_flow_text(test_arena(), value)).ptr;
        expect_value(flow, test_yaml(flow), value);
    }
    Buf text = buf_in(test_arena());
    yaml_write(&text, test_yaml("{a: [{b: 1, c: {d: x y}}], e: \"1\\n2\\n\"}"));
    expect_text("style", buf_str(&text), "a:\n- b: 1\n  c:\n    d: x y\ne: |\n  1\n  2\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_mean_what_they_mean_to_kubectl),
        cmocka_unit_test(a_merge_applies_where_it_stands),
        cmocka_unit_test(files_are_split_and_lists_flattened),
        cmocka_unit_test(errors_name_their_line),
        cmocka_unit_test(aliases_cannot_blow_up),
        cmocka_unit_test(a_place_inside_a_scalar_is_found_in_the_file),
        cmocka_unit_test(what_is_written_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// What cannot be compared with an API server: other releases, sharing, size and memory. The rest is
// compared with one in tests/e2e/test_schemas*.py.
#include "data/build.h"
#include "data/json.h"
#include "k8s/schema/schema.h"
#include "support/test.h"

static const Gvk pod_kind = {STR_INIT(""), STR_INIT("v1"), STR_INIT("Pod")};

static const Schema *pod_schema(void) {
    return schema_builtin(pod_kind);
}

// The result as JSON, or the error.
static Str merged(const Schema *schema, const char *object, const char *patch) {
    Value out;
    Diag diag = {0};
    if (schema_merge(test_arena(), schema, test_yaml(object), test_yaml(patch), &out, &diag))
        return json_text(test_arena(), out);
    return str_copy(test_arena(), str_from(diag.message));
}

static Str settled(const Schema *schema, Value before, const char *after, bool strict) {
    Value out;
    Diag diag = {0};
    if (schema_decode(test_arena(), schema, before, test_yaml(after), strict, &out, &diag))
        return json_text(test_arena(), out);
    return str_copy(test_arena(), str_from(diag.message));
}

// A pod with one volume for each letter.
static Value pod_with_volumes(const char *letters) {
    Arena *arena = test_arena();
    ListBuilder volumes = {.arena = arena};
    for (const char *letter = letters; *letter; letter++)
        list_add(&volumes, MAP_OF(arena, FIELD("name", value_string((Str){letter, 1}))));
    return value_with_path(arena, NO_VALUE, "spec.volumes", list_finish(&volumes));
}

static void list_order(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"ab", "n", "abn"}, {"ab", "nb", "anb"},          {"ab", "na", "nab"},
        {"ab", "ba", "ba"}, {"abc", "ca", "bca"},         {"ab", "", "ab"},
        {"", "ba", "ba"},   {"abcdef", "ebn", "acdefbn"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value out;
        Diag diag = {0};
        assert_true(schema_merge(test_arena(), pod_schema(), pod_with_volumes(cases[i][0]),
                                 pod_with_volumes(cases[i][1]), &out, &diag));
        expect_value(cases[i][1], out, pod_with_volumes(cases[i][2]));
    }
}

static void unchanged_parts_stay_shared(void **state) {
    (void)state;
    Arena *arena = test_arena();
    Diag diag = {0};
    Value pod, same, changed;
    assert_true(schema_decode(arena, pod_schema(), NO_VALUE,
                              test_yaml("spec: {containers: [{name: a}, {name: b, resources: "
                                        "{limits: {cpu: 1}}}], volumes: [{name: v}]}"),
                              true, &pod, &diag));
    assert_true(schema_decode(arena, pod_schema(), NO_VALUE, pod, true, &same, &diag));
    assert_true(value_same(same, pod));
    assert_true(schema_merge(arena, pod_schema(), pod, value_copy(arena, pod), &same, &diag));
    assert_true(value_same(same, pod));

    Value patch = test_yaml("spec: {containers: [{name: a, image: x}]}");
    assert_true(schema_merge(arena, pod_schema(), pod, patch, &changed, &diag));
    assert_true(schema_decode(arena, pod_schema(), pod, changed, false, &changed, &diag));
    assert_false(value_equal(changed, pod));
    assert_true(value_same(value_path(changed, "spec.volumes"), value_path(pod, "spec.volumes")));
    assert_true(value_same(value_at(value_path(changed, "spec.containers"), 1),
                           value_at(value_path(pod, "spec.containers"), 1)));
}

static void fields_of_a_newer_cluster_pass(void **state) {
    (void)state;
    const char *pod = "spec: {containers: [{name: a, novel: {x: 1}}]}";
    expect_contains("kept", merged(pod_schema(), pod, "metadata: {name: p}"),
                    "\"novel\":{\"x\":1}");
    expect_contains("merged",
                    merged(pod_schema(), pod, "spec: {containers: [{name: a, novel: {z: 2}}]}"),
                    "\"novel\":{\"x\":1,\"z\":2}");
    expect_contains("on another type", merged(pod_schema(), pod, "spec: {novel: 1}"),
                    ".spec.novel: field not declared in schema");
    expect_contains(
        "copied",
        settled(pod_schema(), test_yaml(pod), "spec: {initContainers: [{novel: 2}]}", true),
        "\"novel\":2");
    expect_text("misspelt", settled(pod_schema(), test_yaml(pod), "spec: {novel: 1}", true),
                "strict decoding error: unknown field \"spec.novel\"");
    expect_contains("manifest", settled(pod_schema(), NO_VALUE, pod, false), "\"novel\"");
}

static void an_older_cluster_gets_no_stray_changes(void **state) {
    (void)state;
    Value before = test_yaml("{metadata: {creationTimestamp: null}, spec: {containers: []}}"), out;
    Value after = value_with_path(test_arena(), before, "metadata.name", value_cstr("p"));
    Diag diag = {0};
    assert_true(schema_decode(test_arena(), pod_schema(), before, after, true, &out, &diag));
    assert_true(value_same(out, after));
}

// A pod of some later release, with a type that holds itself.
static const char document[] =
    "components:\n"
    " schemas:\n"
    "  io.k8s.api.core.v1.Pod:\n"
    "   type: object\n"
    "   x-kubernetes-group-version-kind: [{group: '', version: v1, kind: Pod}]\n"
    "   properties:\n"
    "    tree: {allOf: [{$ref: '#/components/schemas/Tree'}]}\n"
    "    loose: {allOf: [{$ref: '#/components/schemas/Leaf'}], x-kubernetes-map-type: granular}\n"
    "    leaf: {$ref: '#/components/schemas/Leaf'}\n"
    "  Leaf: {type: object, x-kubernetes-map-type: atomic}\n"
    "  Tree:\n"
    "   type: object\n"
    "   properties:\n"
    "    id: {type: string, default: first}\n"
    "    size: {type: integer}\n"
    "    kids: {type: array, items: {$ref: '#/components/schemas/Tree'},\n"
    "           x-kubernetes-patch-strategy: merge, x-kubernetes-patch-merge-key: id}\n"
    "  Endless:\n"
    "   x-kubernetes-group-version-kind: [{group: '', version: v1, kind: Endless}]\n"
    "   default: {}\n"
    "   properties: {a: {$ref: '#/components/schemas/Endless'},\n"
    "                b: {$ref: '#/components/schemas/Endless'}}\n"
    "  Broken:\n"
    "   x-kubernetes-group-version-kind: [{group: '', version: v1, kind: Broken}]\n"
    "   properties: {a: {$ref: '#/components/schemas/Gone'}}\n";

static void schemas_from_openapi(void **state) {
    (void)state;
    Arena scratch = arena_make(MIB);
    const Schema *schema;
    Diag diag = {0};
    Value parsed = test_yaml(document);
    assert_true(
        schema_from_openapi(test_arena(), value_copy(&scratch, parsed), pod_kind, &schema, &diag));
    arena_free(&scratch);
    expect_text("default key",
                merged(schema, "tree: {kids: [{id: first}]}", "tree: {kids: [{size: 1}]}"),
                "{\"tree\":{\"kids\":[{\"id\":\"first\",\"size\":1}]}}");
    expect_text("granular", merged(schema, "loose: {a: 1}", "loose: {b: 2}"),
                "{\"loose\":{\"a\":1,\"b\":2}}");
    expect_contains("atomic", merged(schema, "{}", "leaf: {b: 2}"), "maps or structs: .leaf");
    expect_contains("Go's defaults, and the cluster's fields",
                    settled(schema, NO_VALUE, "tree: {}", true), "\"dnsPolicy\":\"ClusterFirst\"");
    expect_contains("unknown to both", settled(schema, NO_VALUE, "bush: {}", true),
                    "unknown field \"bush\"");

    assert_true(schema_from_openapi(test_arena(), parsed, gvk_make(STR("v1"), STR("Node")), &schema,
                                    &diag));
    assert_null(schema);
    assert_false(schema_from_openapi(test_arena(), parsed, gvk_make(STR("v1"), STR("Broken")),
                                     &schema, &diag));
    assert_string_equal(diag.message, "the schema refers to Gone, which is not defined");
    assert_true(schema_from_openapi(test_arena(), parsed, gvk_make(STR("v1"), STR("Endless")),
                                    &schema, &diag));
    expect_text("endless", settled(schema, NO_VALUE, "{}", false),
                "the schema's defaults contain themselves");
}

static const char crd[] = "metadata: {name: oxen.a.io}\n"
                          "spec:\n"
                          " versions:\n"
                          " - {name: v1, schema: {openAPIV3Schema: {type: object, properties: {\n"
                          "     size: {type: integer, default: 3}, note: {type: string}}}}}\n"
                          " - {name: v2, schema: {openAPIV3Schema: {type: object, properties: {\n"
                          "     list: {type: array, x-kubernetes-list-type: map}}}}}\n";

static void schemas_from_a_crd(void **state) {
    (void)state;
    const Schema *schema;
    Diag diag = {0};
    assert_true(schema_from_crd(test_arena(), test_yaml(crd), STR("v1"), &schema, &diag));
    const char *object = "{note: null, other: 1, metadata: {labels: {}}}";
    expect_text("manifest", settled(schema, NO_VALUE, object, false),
                "{\"metadata\":{},\"size\":3}");
    expect_text("strict manifest", settled(schema, NO_VALUE, object, true),
                "strict decoding error: unknown field \"other\"");
    expect_text("mutation", settled(schema, value_empty_map(), object, true),
                "{\"note\":null,\"other\":1,\"metadata\":{\"labels\":{}},\"size\":3}");

    assert_false(schema_from_crd(test_arena(), test_yaml(crd), STR("v2"), &schema, &diag));
    assert_string_equal(diag.message, "CustomResourceDefinition oxen.a.io, version v2: a list of "
                                      "type map has no x-kubernetes-list-map-keys");
    assert_false(schema_from_crd(test_arena(), test_yaml(crd), STR("v3"), &schema, &diag));
    assert_string_equal(diag.message, "CustomResourceDefinition oxen.a.io has no version v3");
}

static void without_a_schema(void **state) {
    (void)state;
    expect_text("maps merge, lists are replaced, and metadata is ObjectMeta",
                merged(schema_schemaless(), "{a: {b: [1], c: 1}, metadata: {finalizers: [p]}}",
                       "{a: {b: [2]}, metadata: {finalizers: [q]}}"),
                "{\"a\":{\"b\":[2],\"c\":1},\"metadata\":{\"finalizers\":[\"p\",\"q\"]}}");
}

// Quadratic work would take minutes here.
static void long_lists(void **state) {
    (void)state;
    enum {
        COUNT = 50000
    };
    Arena arena = arena_make(256 * MIB);
    ListBuilder old = {.arena = &arena}, patch = {.arena = &arena};
    for (int i = 0; i < COUNT; i++) {
        list_add(&old, MAP_OF(&arena, FIELD("name", value_string(str_format(&arena, "%d", i)))));
        list_add(&patch, MAP_OF(&arena, FIELD("name", value_string(str_format(
                                                          &arena, "%d", 2 * (COUNT - 1 - i))))));
    }
    Value pod = value_with_path(&arena, NO_VALUE, "spec.volumes", list_finish(&old)), out;
    Diag diag = {0};
    assert_true(schema_merge(&arena, pod_schema(), pod,
                             value_with_path(&arena, NO_VALUE, "spec.volumes", list_finish(&patch)),
                             &out, &diag));
    assert_true(schema_decode(&arena, pod_schema(), pod, out, false, &out, &diag));
    assert_int_equal(value_item_count(value_path(out, "spec.volumes")), COUNT + COUNT / 2);
    arena_free(&arena);
}

// Each step leaves less room, so that the work runs out of memory at every point in turn.
static void a_full_arena_is_a_failure(void **state) {
    (void)state;
    Value pod =
        test_yaml("spec: {volumes: [{name: a}, {name: b}, {name: c}, {name: d}, {name: e}]}");
    Value patch =
        test_yaml("spec: {volumes: [{name: c, secret: {}}], hostNetwork: true, containers: "
                  "[{resources: {limits: {cpu: 0.5}}, ports: [{containerPort: 1}]}]}");
    Value definition = test_yaml(crd), openapi = test_yaml(document), want = NO_VALUE;
    size_t failures = 0;
    for (size_t room = 32 * KIB; room > 0; room -= 16) {
        Arena arena = arena_make(room);
        Value out;
        const Schema *schema;
        Diag diag = {0};
        if (schema_merge(&arena, pod_schema(), pod, patch, &out, &diag) &&
            schema_decode(&arena, pod_schema(), pod, out, false, &out, &diag) &&
            schema_from_crd(&arena, definition, STR("v1"), &schema, &diag) &&
            schema_from_openapi(&arena, openapi, pod_kind, &schema, &diag)) {
            want = value_exists(want) ? want : value_copy(test_arena(), out);
            expect_value("with little room", out, want);
        } else {
            failures++;
            expect_contains("the reason", str_from(diag.message), "the memory limit was reached");
        }
        arena_free(&arena);
    }
    assert_true(failures > 0 && value_exists(want));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(list_order),
        cmocka_unit_test(unchanged_parts_stay_shared),
        cmocka_unit_test(fields_of_a_newer_cluster_pass),
        cmocka_unit_test(an_older_cluster_gets_no_stray_changes),
        cmocka_unit_test(schemas_from_openapi),
        cmocka_unit_test(schemas_from_a_crd),
        cmocka_unit_test(without_a_schema),
        cmocka_unit_test(long_lists),
        cmocka_unit_test(a_full_arena_is_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

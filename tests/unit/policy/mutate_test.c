#include "support/policy.h"

#define ADD(path, value) "JSONPatch{op: 'add', path: '" path "', value: " value "}"
#define SET_B JSON_PATCH(ADD("/data/b", "'2'"))
#define APPEND JSON_PATCH(ADD("/data/a", "object.data.a + '+'"))
#define BROKEN JSON_PATCH(ADD("/none/x", "1"))
#define BROKEN_TEXT                                                                                \
    "policy 'p' with binding 'b' denied request: JSON Patch: add operation does not apply: doc "   \
    "is missing path: \\\"/none/x\\\": missing value"
#define WIDGET                                                                                     \
    "object: {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {l: [1]}}"
#define POD                                                                                        \
    "object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: "       \
    "app}]}}"

// Another policy, which runs after 'p'.
#define LATER_POLICY(kind, spec, binding)                                                          \
    "apiVersion: admissionregistration.k8s.io/v1\nkind: " kind "AdmissionPolicy\n"                 \
    "metadata: {name: q}\nspec: {" spec ", matchConstraints: {resourceRules: [{apiGroups: [''], "  \
    "apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}}\n---\n"                  \
    "apiVersion: admissionregistration.k8s.io/v1\nkind: " kind "AdmissionPolicyBinding\n"          \
    "metadata: {name: q}\nspec: {policyName: q, " binding "}"
#define LATER_MUTATION(mutation, binding)                                                          \
    LATER_POLICY("Mutating", "reinvocationPolicy: Never, mutations: [" mutation "]", binding)

// clang-format off
static void json_patches(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"each sees the last one's result", "mutations: [" APPEND "," APPEND "]",
         .changes = "data: {a: 1++}"},
        {"variables are fresh for each", "variables: [{name: a, expression: object.data.a}], "
         "mutations: [" JSON_PATCH(ADD("/data/a", "variables.a + 'x'")) ","
         JSON_PATCH(ADD("/data/a", "variables.a + 'y'")) "]", .changes = "data: {a: 1xy}"},
        {"a failed test discards its own mutation only", "mutations: ["
         JSON_PATCH(ADD("/data/c", "'3'") ", JSONPatch{op: 'test', path: '/data/a', value: '9'}")
         "," SET_B "]", .changes = "data: {a: '1', b: '2'}"},
        {"every error is a cause", "mutations: [" BROKEN "," SET_B "," BROKEN "]",
         .denied = "missing value", .code = 403, .reason = "Invalid",
         .details = "name: settings, kind: configmaps, causes: [{message: \"" BROKEN_TEXT "\"}, "
                    "{message: \"" BROKEN_TEXT "\"}]"},
        {"Ignore keeps the others",
         "failurePolicy: Ignore, mutations: [" APPEND "," BROKEN "," SET_B "]",
         .changes = "data: {a: 1+, b: '2'}"},
        {"an unknown field is an internal error, even under Ignore",
         "failurePolicy: Ignore, mutations: [" JSON_PATCH(ADD("/x", "1")) "]",
         .denied = "Internal error occurred: strict decoding error: unknown field \"x\"",
         .code = 500, .reason = "InternalError"},
        {"the kind must stay", "mutations: [" JSON_PATCH(ADD("/kind", "'Secret'")) "]",
         .denied = "the patch changes the object's kind", .code = 500},
        {"the object must stay a map",
         "mutations: [" JSON_PATCH("JSONPatch{op: 'replace', path: '', value: [1]}") "]",
         .denied = "turns the object into a list", .code = 500},
        {"a built-in kind gets its type back",
         "mutations: [" JSON_PATCH("JSONPatch{op: 'remove', path: '/kind'}") "]"},
        {"the next mutation sees defaults", "failurePolicy: Fail, mutations: ["
         JSON_PATCH(ADD("/spec/containers/-", "{'name': 'side', 'image': 'i:1'}")) ","
         JSON_PATCH(ADD("/spec/x", "object.spec.containers[1].imagePullPolicy == 'IfNotPresent' ? "
                                   "object.defaulted : 0")) "]",
         .request = POD, .denied = "no such key: defaulted"},
        {"a DELETE is left alone", "mutations: [" BROKEN "], matchConditions: [{name: c, "
         "expression: 'object.x == 1'}]",
         .request = "object: null, oldObject: {apiVersion: v1, kind: Pod, metadata: {name: x}}"},
        {"the validating phase does not mutate", "mutations: [" SET_B "]",
         .options = {ADMIT_VALIDATE}},
    };
    EXPECT_ADMIT(cases);
}

#define PATCHES(value) "mutations: [" JSON_PATCH(ADD("/spec/x", value)) "]", .request = WIDGET
#define APPLIES(value) \
    "mutations: [" APPLY("Object{spec: Object.spec{x: " value "}}") "]", .request = WIDGET
#define BECOMES(value) .changes = "spec: {l: [1], x: " value "}"
#define ON_1_34 .policy_options = {.release = 34}

static void patch_values(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"plain data", PATCHES("{'a': [b'ab']}"), BECOMES("{a: [YWI=]}")},
        {"an Object of any name", PATCHES("Object.any{a: [Object.any.a{b: 1u}], e: []}"),
         BECOMES("{a: [{b: 1}], e: []}")},
        {"whose numbers are doubles", PATCHES("Object{a: 9007199254740993}"),
         BECOMES("{a: 9007199254740992}")},
        {"whose inner names must fit", PATCHES("Object.any{a: Object.other{}}"),
         .denied = "type mismatch: unexpected type name \"Object.other\", expected "
                   "\"Object.any.a\", which matches field name path from root Object type"},
        {"and that takes no null", PATCHES("Object{a: null}"),
         .denied = "could not marshal to JSON: proto: invalid type: structpb.NullValue"},
        {"nested literals in it", PATCHES("Object{a: [[1]]}"), BECOMES("{a: [[1]]}")},
        {"which 1.34 refuses", PATCHES("Object{a: [[1]]}"), ON_1_34,
         .denied = "invalid type: []ref.Val"},
        {"a list of Objects", PATCHES("[Object{a: 1}]"), BECOMES("[{a: 1}]")},
        {"on which 1.34 aborts", PATCHES("[Object{a: 1}]"), ON_1_34, .denied = "one at a time"},
        {"a JSONPatch is no value", PATCHES("JSONPatch{}"), .denied = "*structpb.Value"},
        {"a move needs a source",
         "mutations: [" JSON_PATCH("JSONPatch{op: 'move', path: '/a'}") "]",
         .denied = "move operation failed to decode from: operation, missing from field: missing "
         "value"},
        {"an item that is no JSONPatch",
         "mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{}] + "
         "object.spec.l'}}]",
         .request = WIDGET, .denied = "got element of int"},
    };
    EXPECT_ADMIT(cases);
}

static void apply_configurations(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"a merge", "mutations: [" APPLY("Object{kind: 'Other', data: {'b': '2'}}") "]",
         .changes = "data: {a: '1', b: '2'}"},
        {"a merge error heeds the failurePolicy",
         "mutations: [" APPLY("Object{spec: Object.spec{nodeSelector: {'a': 'b'}}}") "]",
         .request = POD, .code = 403,
         .denied = "error applying patch: invalid ApplyConfiguration: may not mutate atomic "
                   "arrays, maps or structs: .spec.nodeSelector"},
        {"lists and maps add nothing to a name", APPLIES("{'k': Object.spec.x{a: 1}}"),
         BECOMES("{k: {a: 1}}")},
        {"a wrong name", APPLIES("[Object.spec.y{}]"), ON_1_34,
         .denied = "unexpected type name \"Object.spec.y\", expected \"Object.spec.x\", which "
                   "matches field name path from root Object type"},
        {"optionals", APPLIES("[optional.of(1), optional.none()]"), BECOMES("[1, null]")},
        {"an empty literal is null", APPLIES("[]"), BECOMES("null")},
        {"which the next mutation reads as a list",
         "mutations: [" APPLY("Object{x: []}") ","
         APPLY("Object{z: object.x, s: size(object.x)}") "]",
         .request = "object: {apiVersion: example.com/v1, kind: Widget}",
         .changes = "x: null, z: null, s: 0"},
        {"but an empty list of the object's is not",
         "mutations: [" APPLY("Object{y: object.x}") "]",
         .request = "object: {apiVersion: example.com/v1, kind: Widget, x: []}",
         .changes = "'y': []"},
        {"an empty atomic list is refused",
         "mutations: [" APPLY("Object{spec: Object.spec{tolerations: []}}") "]",
         .request = POD, .denied = "atomic arrays, maps or structs: .spec.tolerations"},
        {"a value that its type cannot hold",
         "mutations: [" APPLY("Object{spec: Object.spec{overhead: {'cpu': '1K'}}}") "]",
         .request = POD, .denied = "request: unable to convert unstructured object to /v1, "
         "Kind=Pod: "
                                   "unable to parse quantity's suffix"},
        {"a Scale takes only a JSONPatch", "mutations: [" APPLY("Object{}") "]",
         .request = "object: {apiVersion: autoscaling/v1, kind: Scale}",
         .denied = "no corresponding type for autoscaling/v1, Kind=Scale"},
        {"a double stays one", "mutations: [" APPLY("Object{x: 2.0}") ","
         APPLY("Object{x: type(object.x) == double}") "]", .request = WIDGET, .changes = "x: true"},
        {"null", APPLIES("null"), .denied = ".spec.x: expected map, got &{NULL_VALUE}"},
        {"a uint", APPLIES("1u"), .denied = ".spec.x: expected map, got &{1}"},
        {"a key that is no string", APPLIES("{1: 2}"), .denied = "not string"},
        {"nested literals", APPLIES("[{'a': 1}]"), BECOMES("[{a: 1}]")},
        {"which 1.34 refuses", APPLIES("[{'a': 1}]"), ON_1_34,
         .denied = ".spec.x[0]: expected map, got &{map[a:1]}"},
        {"also from a macro", APPLIES("[object.spec.l.map(i, i)]"), ON_1_34,
         .denied = ".spec.x[0]: expected map, got &{[1]}"},
        {"as it does a split string", APPLIES("'a,b'.split(',')"), ON_1_34,
         .denied = ".spec.x: expected map, got &{[a b]}"},
        {"but not a list of the object's",
         APPLIES("[object.spec.l, object.spec.l + object.spec.l]"),
         ON_1_34, BECOMES("[[1], [1, 1]]")},
    };
    EXPECT_ADMIT(cases);
}

#define IF_NEEDED "reinvocationPolicy: IfNeeded, "
#define LABEL JSON_PATCH(ADD("/metadata/labels", "{'l': 'v'}"))
#define LABELLED "metadata: {name: settings, namespace: team, labels: {l: v}}"

static void passes(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"Never runs once", "mutations: [" APPEND "]", .changes = "data: {a: 1+}"},
        {"IfNeeded runs twice, even alone", IF_NEEDED "mutations: [" APPEND "]",
         .changes = "data: {a: 1++}"},
        {"and sees what later policies did",
         IF_NEEDED "mutations: [" JSON_PATCH(ADD("/data/a", "object.data.?b.orValue('1')")) "]",
         .documents = LATER_MUTATION(SET_B, ""), .changes = "data: {a: '2', b: '2'}"},
        {"but not if it did not run the first time", IF_NEEDED "mutations: [" APPEND "], "
         "matchConditions: [{name: c, expression: has(object.data.b)}]",
         .documents = LATER_MUTATION(SET_B, ""), .changes = "data: {a: '1', b: '2'}"},
        {"nor if its selector no longer holds", IF_NEEDED "mutations: [" APPEND "]",
         "matchResources: {objectSelector: {matchExpressions: [{key: l, operator: DoesNotExist}]}}",
         LATER_MUTATION(LABEL, ""), .changes = "data: {a: 1+}, " LABELLED},
        {"selectors are settled before the pass", "mutations: [" LABEL "]",
         .documents = LATER_MUTATION(SET_B, "matchResources: {objectSelector: {matchLabels: {l: "
         "v}}}"),
         .changes = LABELLED},
        {"the conditions of Never run again",
         "mutations: [" JSON_PATCH("JSONPatch{op: 'remove', path: '/data/a'}") "], "
         "matchConditions: [{name: c, expression: \"object.data.a == '1'\"}]",
         .denied = "no such key: data"},
        {"validation is told a new name",
         "mutations: [" JSON_PATCH(ADD("/metadata/name", "'new'")) "]",
         .documents = LATER_POLICY("Validating", VALIDATES("request.name == "
         "'new'"), "validationActions: [Deny]"),
         .request = "object: {apiVersion: v1, kind: ConfigMap, metadata: {}}",
         .changes = "metadata: {name: new}"},
        {"validation sees the result", "mutations: [" SET_B "]", .documents =
         LATER_POLICY("Validating", VALIDATES("has(object.data.b)"), "validationActions: [Deny]"),
         .changes = "data: {a: '1', b: '2'}"},
    };
    EXPECT_ADMIT(cases);
}

#define SET(key) ADD("/data/" key, "'x'") ","

static void warning_modes(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"warn_mutations", "mutations: [" SET_B "," APPEND "]", .options = {.warn_mutations = true},
         .changes = "data: {a: 1+, b: '2'}",
         .warnings = "[\"MutatingAdmissionPolicy 'p' changed /data/a, /data/b\"]"},
        {"says nothing of a no-op", "mutations: [" JSON_PATCH(ADD("/data/a", "'1'")) "]",
         .options = {.warn_mutations = true}},
        {"warn_only changes nothing",
         "mutations: [" JSON_PATCH(SET("b") SET("c") SET("d") SET("e") SET("f") SET("g")) "]",
         .options = {.warn_only = true},
         .warnings = "[\"MutatingAdmissionPolicy 'p' would have changed /data/b, /data/c, /data/d, "
                     "/data/e, /data/f and 1 more\"]"},
        {"and validates what would have been", "mutations: [" SET_B "]", .documents =
         LATER_POLICY("Validating", VALIDATES("has(object.data.b)"), "validationActions: [Deny]"),
         .options = {ADMIT_VALIDATE, .warn_only = true}},
    };
    EXPECT_ADMIT(cases);
}
// clang-format on

static void a_tree_that_repeats_itself_is_bounded(void **state) {
    (void)state;
    Buf spec = buf_in(test_arena());
    buf_add_cstr(&spec, "mutations: [" APPLY(
                            "Object{x: variables.v60}") "], "
                                                        "variables: [{name: v0, expression: '1'}");
    for (int i = 0; i < 60; i++)
        buf_printf(&spec, ", {name: v%d, expression: 'dyn([variables.v%d, variables.v%d])'}", i + 1,
                   i, i);
    buf_add_char(&spec, ']');
    expect_contains("message", admit_case(&(AdmitCase){"doubling", buf_cstr(&spec)}).message,
                    "too large");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_that_repeats_itself_is_bounded),
        cmocka_unit_test(json_patches),
        cmocka_unit_test(patch_values),
        cmocka_unit_test(apply_configurations),
        cmocka_unit_test(passes),
        cmocka_unit_test(warning_modes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

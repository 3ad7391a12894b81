#include "support/policy.h"

#define CONFIG_MAPS "paramKind: {apiVersion: v1, kind: ConfigMap}, "
#define REF(members) "paramRef: {parameterNotFoundAction: Deny, " members "}"
#define REPORTS "validations: [{expression: 'false', messageExpression: 'string(params.data.v)'}]"
#define CONFIG_MAP(namespace_name, name, labels, value)                                            \
    "apiVersion: v1\nkind: ConfigMap\ndata: {v: " value "}\nmetadata: {managedFields: [{manager: " \
    "m}], namespace: " namespace_name ", name: " name ", labels: {" labels "}}\n---\n"
#define CLUSTER                                                                                    \
    CONFIG_MAP("team", "z", "pick: me", "last")                                                    \
    CONFIG_MAP("team", "limits", "pick: me", "own")                                                \
    CONFIG_MAP("team", "other", "", "own")                                                         \
    CONFIG_MAP("shared", "limits", "pick: me", "shared")                                           \
    "apiVersion: example.com/v1\nkind: Limit\nmetadata: {name: global}\ndata: {v: global}"
#define NONE_FOUND                                                                                 \
    "failed to configure binding: no params found for policy binding with `Deny` "                 \
    "parameterNotFoundAction"
#define LIMITS "paramKind: {apiVersion: example.com/v1, kind: Limit}, "

// clang-format off
static void lookups(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"in the request's namespace", CONFIG_MAPS REPORTS, REF("name: limits"), CLUSTER,
         .denied = ": own"},
        {"in another", CONFIG_MAPS REPORTS, REF("name: limits, namespace: shared"), CLUSTER,
         .denied = ": shared"},
        {"cluster-scoped", LIMITS REPORTS, REF("name: global"), CLUSTER, .denied = ": global"},
        {"once for each that is selected, by name",
         CONFIG_MAPS "auditAnnotations: [{key: k, valueExpression: "
         "'string(params.metadata.name)'}]",
         REF("selector: {matchLabels: {pick: me}}"), CLUSTER,
         .audit_annotations = "p/k: 'limits, z'"},
        {"equal annotations are merged",
         CONFIG_MAPS "auditAnnotations: [{key: k, valueExpression: 'string(params.data.v)'}]",
         REF("selector: {}"), CLUSTER, .audit_annotations = "p/k: 'own, last'"},
        {"null with no paramRef", CONFIG_MAPS VALIDATES("params == null")},
        {"a paramRef with no paramKind", VALIDATES("true"), REF("name: none")},
        {"a built-in kind loses managedFields",
         CONFIG_MAPS VALIDATES("params.kind == 'ConfigMap' && !has(params.metadata.managedFields)"),
         REF("name: limits"), CLUSTER},
        {"and for a mutation its kind",
         CONFIG_MAPS "mutations: [" JSON_PATCH("JSONPatch{op: 'add', "
         "path: '/data/a', value: object.data.a + params.?kind.orValue('-') + params.data.v}") "]",
         REF("selector: {matchLabels: {pick: me}}"), CLUSTER, .changes = "data: {a: 1-own-last}"},
    };
    EXPECT_ADMIT(cases);
}

static void configuration_errors(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"none found denies even under Warn", CONFIG_MAPS REPORTS,
         REF("name: none") ", validationActions: [Warn]", .denied = NONE_FOUND, .code = 422},
        {"unless it is allowed", CONFIG_MAPS REPORTS,
         "paramRef: {name: none, parameterNotFoundAction: Allow}"},
        {"or ignored", CONFIG_MAPS "failurePolicy: Ignore, " REPORTS, REF("name: none")},
        {"for a mutation it is Forbidden", CONFIG_MAPS "mutations: [" APPLY("Object{}") "]",
         REF("name: none"), .denied = "policy 'p' with binding 'b' denied request: " NONE_FOUND,
         .code = 403, .reason = "Forbidden"},
        {"an unknown kind", LIMITS REPORTS,
         .denied = "ValidatingAdmissionPolicy 'p' denied request: failed to configure policy: "
         "failed "
                   "to find resource referenced by paramKind: 'example.com/v1, Kind=Limit'"},
        {"the same for a mutation", LIMITS "mutations: [" APPLY("Object{}") "]",
         .denied = "policy \"p\" denied request: failed to configure policy: failed to find "
                   "resource referenced by paramKind: 'example.com/v1, Kind=Limit'"},
        {"a needless namespace", LIMITS REPORTS, REF("name: global, namespace: team"), CLUSTER,
         .denied = "paramRef.namespace must not be provided for a cluster-scoped `paramKind`"},
        {"no namespace to use", CONFIG_MAPS REPORTS, REF("name: limits"),
         .request = "object: {apiVersion: v1, kind: Node, metadata: {name: node}}",
         .denied = "cannot use namespaced paramRef in policy binding that matches cluster-scoped "
                   "resources"},
    };
    EXPECT_ADMIT(cases);
}
// clang-format on

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lookups),
        cmocka_unit_test(configuration_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

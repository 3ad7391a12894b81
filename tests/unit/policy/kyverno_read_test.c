// What loads of Kyverno's CEL kinds, and the errors and warnings, with those of the lint.
#include "offline/lint/lint.h"
#include "policy/background.h"
#include "support/kyverno.h"

typedef enum {
    LOADS,
    IS_INVALID,
    IS_UNSUPPORTED,
} LoadOutcome;

typedef struct {
    const char *document;
    LoadOutcome outcome;
    const char *said; // a part of the error or of the only warning; NULL for neither
    const char *at;   // the start of the text that it points at
} ReadCase;

// clang-format off
#define VALIDATING(spec) KYVERNO("ValidatingPolicy", "name: v", spec)
#define MUTATING(spec) KYVERNO("MutatingPolicy", "name: m", spec)
#define BARE(api_version, kind)                                                                    \
    "{apiVersion: " api_version ", kind: " kind ", metadata: {name: p, namespace: team}, "         \
    "spec: {" ON_PODS "}}"

#define IMAGES(spec) KYVERNO("ImageValidatingPolicy", "name: i", ON_PODS "validations: [], " spec)
#define COSIGN(fields) IMAGES("attestors: [{name: a, cosign: {" fields "}}]")
#define KEYLESS "keyless: {identities: [{subject: s, issuer: i}]}, "
#define IDENTITY(fields) COSIGN("keyless: {identities: [{subject: s, issuer: i}, {" fields "}]}")
#define NO_ATTESTORS(spec) IMAGES("attestors: [], " spec)

static const ReadCase loading[] = {
    {COSIGN(KEYLESS "tuf: {mirror: 'https://tuf-repo-cdn.sigstore.dev/'}, ctlog: {url: 'https://rekor.sigstore.dev'}")},
    {NO_ATTESTORS("credentials: {providers: [default], secrets: [s]}")},
    {COSIGN(KEYLESS "ctlog: {url: 'https://r.example'}"), LOADS, "contacts no log", "'https"},
    {NO_ATTESTORS("credentials: {allowInsecureRegistry: true}"), LOADS, "has no effect", "allowInsecure"},
    {NO_ATTESTORS("variables: [{name: v, expression: 'attestors.typo'}]"), LOADS, "is named 'typo'", "attestors.typo"},
    {COSIGN("key: {kms: 'awskms:///k'}"), IS_UNSUPPORTED, "in a KMS", "'awskms"},
    {COSIGN(KEYLESS "tuf: {mirror: 'https://t.example'}"), IS_UNSUPPORTED, "a TUF repository", "tuf"},
    {NO_ATTESTORS("credentials: {providers: [default, amazon]}"), IS_UNSUPPORTED, "no cloud identity", "amazon"},
    {NO_ATTESTORS("credentials: {secrets: [other/s]}"), IS_UNSUPPORTED, "in usher's namespace", "other/s"},
    {NO_ATTESTORS("evaluation: {mode: JSON}"), IS_UNSUPPORTED, "JSON mode", "JSON"},
    {IMAGES(""), IS_INVALID, "it needs `attestors`", "spec"},
    {COSIGN("key: {data: junk}"), IS_INVALID, "the attestor 'a': ", "data"},
    {COSIGN("key: {expression: \"'k'\"}, ctlog: {rekorPubKey: junk}"), IS_INVALID, "the attestor 'a': ", "rekorPubKey"},
    {COSIGN("key: {expression: '1'}"), IS_INVALID, "must evaluate to string", "'1'"},
    {COSIGN(KEYLESS "key: {data: k}"), IS_INVALID, "exactly one of `key`, `keyless` and `certificate`", "cosign"},
    {COSIGN(KEYLESS "source: {repository: 'r.io/a:1'}"), IS_INVALID, "is not a repository", "'r.io"},
    {COSIGN("keyless: {identities: [{subject: s, issuer: i}], additionalExtensions: {typo: x}}"), IS_INVALID, "typo", "additionalExt"},
    {IDENTITY("subjectRegExp: '(', issuer: i"), IS_INVALID, "the attestor 'a': ", "{subjectRegExp"},
    {IDENTITY("subject: '', issuer: i"), IS_INVALID, "it needs `subject`", "{subject: ''"},
    {IDENTITY("subject: s, issuerRegExp: ''"), IS_INVALID, "it needs `issuer`", "{subject: s"},
    {IDENTITY("subjectRegExp: s, subjectExpression: \"'s'\", issuer: i"), IS_INVALID, "cannot have both", "{subjectRegExp"},
    {IDENTITY("subjectRegexp: s, issuer: i"), IS_INVALID, "unknown field 'subjectRegexp'", "subjectRegexp"},
    {IMAGES("attestors: [{name: a, notary: {certs: {value: junk}}}]"), IS_INVALID, "the attestor 'a': ", "value"},
    {NO_ATTESTORS("matchImageReferences: [{glob: 'a[b'}]"), IS_INVALID, "malformed from '[b' on", "'a[b"},
    {NO_ATTESTORS("matchImageReferences: [{glob: ghcr.io}]"), LOADS, "matches no image", "ghcr.io"},
    {NO_ATTESTORS("matchImageReferences: [{}]"), IS_INVALID, "either a `glob` or", "{}"},
    {NO_ATTESTORS("matchConditions: [" CONDITION("size(images) > 0") "]"), IS_INVALID, "undeclared reference", "images"},
    {VALIDATING(ON_PODS VALIDATES("getImageData('a').b == 1")), IS_INVALID, "getImageData", "getImageData"},

    {BARE("policies.kyverno.io/v1alpha1", "MutatingPolicy")},
    {BARE("policies.kyverno.io/v1beta1", "NamespacedValidatingPolicy")},
    {"{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: v, uid: u}, "
     "status: {conditionStatus: {ready: true}}, spec: {" ON_PODS
     "autogen: {validatingAdmissionPolicy: {enabled: true}}, webhookConfiguration: {timeoutSeconds: 30}, "
     "evaluation: {mode: Kubernetes, background: {enabled: false}}, validationActions: [Deny, Warn, Deny], "
     "matchConditions: [{name: any words will do, expression: 'true'}, {name: any words will do, expression: 'true'}], "
     "validations: [{expression: 'true', reason: Any, message: \"a\\nb\"}]}}"},
    {MUTATING(ON_PODS "autogen: {mutatingAdmissionPolicy: {enabled: true}}, "
              "evaluation: {skipBackgroundRequests: false, mutateExisting: {enabled: true}}, "
              "targetMatchConstraints: {expression: object}, targetMatchConditions: [" CONDITION("true") "]")},

    {VALIDATING(ON_RULE("", "pods", "scope: namespaced")), LOADS, "so this rule matches nothing", "namespaced"},
    {VALIDATING("matchConstraints: {resourceRules: [{resources: [pods]}]}"), LOADS, "lists no apiGroups", "{res"},
    {VALIDATING("matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], "
                "resources: [pods], operations: [create]}]}"), LOADS, "this entry matches nothing", "create"},
    {VALIDATING(ON_PODS "autogen: {podControllers: {controllers: [Deployment]}}"), LOADS,
     "no controller 'Deployment'", "Deployment"},
    {MUTATING(ON_PODS "reinvocationPolicy: Always"), LOADS, "so Never is used", "Always"},
    {MUTATING(ON_CONFIG_MAPS "mutations: [{patchType: ApplyConfiguration, jsonPatch: {expression: x}, "
              "applyConfiguration: {expression: 'Object{}'}}]"), LOADS, "is not run", "jsonPatch"},
    {KYVERNO("NamespacedMutatingPolicy", "name: m", ON_PODS), LOADS, "acts only in 'default'", "m}"},

    {VALIDATING(ON_PODS "validation: []"), IS_INVALID, "unknown field 'validation' in spec", "validation"},
    {VALIDATING(VALIDATES("true")), IS_INVALID, "spec.matchConstraints is required", "spec"},
    {VALIDATING(ON_PODS "webhookConfiguration: {timeoutSeconds: 31}"), IS_INVALID, "from 1 to 30", "31"},
    {VALIDATING(ON_PODS VALIDATES("object.spec.hostPID")), IS_INVALID, "must evaluate to bool", "object"},
    {VALIDATING(ON_PODS VALIDATES("params.a == 1")), IS_INVALID, "undeclared reference", "params"},
    {VALIDATING(ON_PODS "variables: [{name: x, expression: 'true'}], matchConditions: [" CONDITION("variables.x") "]"),
     IS_INVALID, "undeclared reference", "variables.x"},
    {MUTATING(ON_PODS "mutations: [{patchType: JSONPatch}]"), IS_INVALID, "needs `jsonPatch.expression`", "JSONPatch"},
    {MUTATING(ON_PODS "evaluation: {admission: {enabled: false}}"), IS_INVALID, "cannot both be off", "false"},
    {MUTATING(ON_PODS "targetMatchConditions: [" CONDITION("objec == 1") "]"), IS_INVALID, "undeclared", "objec "},
    {BARE("policies.kyverno.io/v1alpha1", "NamespacedValidatingPolicy"), IS_INVALID, "has no Namespaced", "policies."},
    {BARE("kyverno.io/v1", "ValidatingPolicy"), IS_INVALID, "has no ValidatingPolicy", "kyverno.io"},
    {BARE("policies.kyverno.io/v1", "ValidatingPolcy"), IS_INVALID, "has no kind", "ValidatingPolcy"},

    {VALIDATING("evaluation: {mode: JSON}"), IS_UNSUPPORTED, "JSON mode", "JSON"},
    {VALIDATING("evaluation: {mode: Envoy}"), IS_UNSUPPORTED, "Envoy mode", "Envoy"},
    {BARE("kyverno.io/v2", "GlobalContextEntry"), IS_UNSUPPORTED, "global context", "Global"},
    {BARE("policies.kyverno.io/v1", "Quota"), IS_UNSUPPORTED, "does not know this kind", "Quota"},
};

static const ReadCase copies[] = {
    // Only the copy fails to compile, after two insertions.
    {VALIDATING(ON_PODS VALIDATES("object.spec != object.metadata && [{'spec': 1}].all(subobject, subobject.spec == 1)")),
     IS_INVALID, "once this is rewritten for workloads (autogen)", "spec == 1"},
    {VALIDATING(ON_PODS VALIDATES("has(object.spec.containers) && !has(object.spec.hostNetwrok)")), LOADS,
     "Pod has no field 'spec.hostNetwrok'", "hostNetwrok"},
    {VALIDATING(ON_PODS VALIDATES("object.spec.os != 1 && !object.?spec.hostPID.hasValue()")), LOADS,
     "in the copy for workloads (autogen): ", "hostPID"},
    {"{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [{name: r, "
     "match: {resources: {kinds: [Pod]}}, validate: {cel: {expressions: [{expression: "
     "has(object.spec.hostNetwrok)}]}}}]}}", LOADS, "Pod has no field 'spec.hostNetwrok'", "hostNetwrok"},
    {MUTATING(ON_PODS "mutations: [" APPLY("Object{metadata: Object.metadata{}}") "]")},
    {MUTATING(ON_PODS "mutations: [" JSON_PATCH("JSONPatch{op: 'test', path: '/', value: 1}") "]"), LOADS,
     "a '/' with no name after it", ""},
    {MUTATING(ON_PODS "targetMatchConstraints: {expression: object}, "
              "mutations: [" APPLY("Object{spec: {'replicas': 0}}") "]")},
    {VALIDATING(ON_PODS VALIDATES("object.metadata.namespace == object.spec.nodeName"))},
};
// clang-format on

// Gives the error, or else the warnings.
static LoadOutcome load(const char *text, DiagVec *said) {
    Arena *arena = test_arena();
    NodeVec documents = test_documents(text);
    const PolicySet *set;
    Diag diag = {0};
    if (!policy_set_load(arena, &documents, &(PolicyOptions){0}, &set, said, &diag)) {
        assert_true(VEC_PUSH(arena, said, diag));
        assert_true(diag.code != DIAG_UNSUPPORTED || diag.fix[0]);
        return diag.code == DIAG_UNSUPPORTED ? IS_UNSUPPORTED : IS_INVALID;
    }
    Fixture empty;
    fixture_load(&(AdmitCase){"no objects"}, &empty);
    MapBuilder places = {.arena = arena};
    for (size_t i = 0; i < policy_set_count(set); i++)
        assert_true(lint_policy(arena, policy_set_at(set, i), &empty.view, &places, said));
    return LOADS;
}

static void expect_read_cases(const ReadCase *cases, size_t count) {
    for (const ReadCase *row = cases; row < cases + count; row++) {
        DiagVec said = {0};
        if (load(row->document, &said) != row->outcome || said.len != (row->said != NULL))
            fail_msg("%s: %zu messages; %s", row->document, said.len,
                     said.len ? said.items[said.len - 1].message : "");
        if (!row->said)
            continue;
        Span span = said.items[0].span;
        expect_contains(row->document, str_from(said.items[0].message), row->said);
        expect_text(row->document,
                    str_slice(span.source->text, span.start, span.start + strlen(row->at)),
                    row->at);
    }
}

static void what_the_crds_accept_loads_and_mistakes_have_a_place(void **state) {
    (void)state;
    expect_read_cases(loading, COUNT_OF(loading));
}

static void a_mistake_in_a_copy_points_at_what_was_written(void **state) {
    (void)state;
    expect_read_cases(copies, COUNT_OF(copies));
}

static void settings_reach_the_policy(void **state) {
    (void)state;
    Fixture fixture;
    fixture_load(&(AdmitCase){"settings",
                              .documents = MUTATING(
                                  ON_CONFIG_MAPS "evaluation: {mutateExisting: {enabled: true}}, "
                                                 "webhookConfiguration: {timeoutSeconds: 7}")},
                 &fixture);
    const Policy *policy = policy_set_at(fixture.set, 0);
    assert_int_equal(policy->timeout_seconds, 7);
    assert_true(policy_acts_at_admission(policy));
    assert_non_null(policy->background->existing);
}

static void copies_do_not_read_all_earlier_warnings(void **state) {
    (void)state;
    const size_t count = 400;
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < count; i++)
        buf_printf(
            &text,
            KYVERNO("ValidatingPolicy", "name: v%04zu", ON_PODS VALIDATES("has(object.spec.typo)")),
            i);
    Fixture fixture;
    fixture_load(&(AdmitCase){"many", .documents = buf_cstr(&text)}, &fixture);
    Arena arena = arena_make(8 * MIB);
    MapBuilder places = {.arena = &arena};
    DiagVec warnings = {0};
    // In this order, every warning so far comes later in the file than the policy at hand.
    for (size_t i = count; i-- > 0;)
        for (size_t part = 0; part < 3; part++)
            assert_true(lint_policy(&arena, policy_set_at(fixture.set, 3 * i + part), &fixture.view,
                                    &places, &warnings));
    assert_int_equal(warnings.len, count);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_crds_accept_loads_and_mistakes_have_a_place),
        cmocka_unit_test(a_mistake_in_a_copy_points_at_what_was_written),
        cmocka_unit_test(copies_do_not_read_all_earlier_warnings),
        cmocka_unit_test(settings_reach_the_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

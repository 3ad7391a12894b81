// ImageValidatingPolicy, against a view that answers from the name of each image.
#include "data/json.h"
#include "k8s/image.h"
#include "policy/dialect/kyverno/images/images.h"
#include "policy/tenancy.h"
#include "policy/trace/tracer.h"
#include "support/kyverno.h"
#include "support/pki.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define AT "@sha256:" HEX
#define AT_OLD "@sha256:ffff456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

// ---- The view ----

static struct {
    bool is_pending;
    StrVec asked; // "TYPE REFERENCE", each once
    ImageQuestion last;
    SignerSpec signer;
} registry;

static bool has_word(const ImageQuestion *question, const char *word) {
    return str_contains(question->reference, str_from(word));
}

// The signer whose subject is NAME has signed each image that has "by-NAME" in its reference.
static SignatureCheck check_of(Arena *arena, const ImageQuestion *question) {
    const SignerSpec *signer = question->signer;
    SignerIdentity identity =
        signer->identities.len ? signer->identities.items[0] : (SignerIdentity){STR("notary")};
    Str name = identity.subject.len ? identity.subject : identity.subject_pattern;
    if (!has_word(question, str_concat(arena, STR("by-"), name).ptr))
        return (SignatureCheck){SIGNATURE_BUNDLE, SIGNATURE_STEP_IDENTITY,
                                str_concat(arena, STR("expected "), name)};
    bool is_attested = question->type == IMAGE_ATTESTATIONS && has_word(question, "sbom");
    return (SignatureCheck){.step = SIGNATURE_VERIFIED,
                            .signed_by = name,
                            .predicate_type =
                                str_from(is_attested ? "https://cyclonedx.org/bom" : ""),
                            .payload = has_word(question, "garbled")
                                           ? STR("}")
                                           : STR("{\"predicate\": {\"bomFormat\": \"CycloneDX\"}}"),
                            .annotations = test_yaml("{team: a}")};
}

static Fact answer(void *self, Arena *arena, const ImageQuestion *question, ImageAnswer *out) {
    (void)self;
    Str asked = str_format(arena, "%d %.*s", question->type, STR_ARG(question->reference));
    if (!str_vec_has(&registry.asked, asked))
        assert_true(VEC_PUSH(arena, &registry.asked, asked));
    registry.last = *question;
    registry.signer = question->signer ? *question->signer : (SignerSpec){0};
    if (registry.is_pending || has_word(question, "down") ||
        (question->type == IMAGE_METADATA && has_word(question, "opaque")))
        return (Fact){FACT_FAILED, STR("the registry is away")};
    if (has_word(question, "gone"))
        return (Fact){FACT_MISSING, STR("there is no such image")};
    *out = (ImageAnswer){STR("sha256:" HEX), test_yaml("{config: {os: linux}}")};
    if (question->signer && has_word(question, "by-"))
        assert_true(VEC_PUSH(arena, &out->checks, check_of(arena, question)));
    if (has_word(question, "partly"))
        out->unfetched = STR("429");
    return (Fact){FACT_KNOWN};
}

static void load(const AdmitCase *row, Fixture *fixture) {
    memset(&registry, 0, sizeof registry);
    fixture_load(row, fixture);
    fixture->view.image = answer;
    fixture->view.pending = &registry.is_pending;
}

static Verdict run(const AdmitCase *row) {
    Fixture fixture;
    load(row, &fixture);
    return admit_fixture(row, &fixture);
}

// ---- Rows ----

typedef struct {
    const char *name, *documents, *request;
    const char *denied; // the end of the message; NULL if the request is allowed
    const char *has;    // a part of the JSON of the resulting object; NULL if it is unchanged
    const char *warning;
    bool asks_nothing;
} ImageCase;

static void expect_rows(const ImageCase *rows, size_t count) {
    for (const ImageCase *row = rows; row < rows + count; row++) {
        AdmitCase admitted = {row->name, .documents = row->documents, .request = row->request};
        Fixture fixture;
        load(&admitted, &fixture);
        Verdict verdict = admit_fixture(&admitted, &fixture);
        if (verdict.allowed != !row->denied ||
            !str_has_suffix(verdict.message, str_from(row->denied)))
            fail_msg("%s: got '%.*s'", row->name, STR_ARG(verdict.message));
        if (row->has)
            expect_contains(row->name, json_text(test_arena(), verdict.object), row->has);
        else
            expect_value(row->name, verdict.object, fixture.request.object);
        if (row->warning)
            expect_contains(row->name, str_join(test_arena(), &verdict.warnings, "|"),
                            row->warning);
        if (row->asks_nothing && registry.asked.len > 0)
            fail_msg("%s: a registry was asked", row->name);
    }
}

// clang-format off
#define ATTESTOR(name) "{name: " name ", cosign: {keyless: {identities: [{subject: " name ", issuer: i}]}}}"
#define ATTESTORS "attestors: [" ATTESTOR("a") "], "
#define BOTH_ATTESTORS "attestors: [" ATTESTOR("a") ", " ATTESTOR("b") "], "
#define SBOM "attestations: [{name: sbom, intoto: {type: cyclonedx}}], "
#define CHECK(expression) "validations: [{expression: \"" expression "\", message: unsigned}], "
#define EACH(test) "(images.containers + images.initContainers + images.ephemeralContainers).map(image, " test ").all(e, e)"
#define SIGNED "verifyImageSignatures(image, [attestors.a]) > 0"
#define VERIFIES CHECK(EACH(SIGNED))
#define NAMED(name, spec) KYVERNO("ImageValidatingPolicy", "name: " name, spec)
#define POLICY(spec) NAMED("p", ON_PODS spec)
#define USUAL(more) POLICY(ATTESTORS VERIFIES more)
#define TENANT(spec) KYVERNO("NamespacedImageValidatingPolicy", "name: t, namespace: team", ON_PODS spec)
#define SWITCHES(switches) "validationConfigurations: {" switches "}, "
#define GLOB(glob) "matchImageReferences: [{glob: '" glob "'}], "
#define SELECTOR(expression) "matchImageReferences: [{expression: \"" expression "\"}], "
#define IGNORES "failurePolicy: Ignore, "

#define ONE(image) "containers: [{name: app, image: '" image "'}]"
#define TWO(first, second) "containers: [{name: app, image: '" first "'}, {name: b, image: '" second "'}]"
#define POD(spec) REQUEST_FOR("v1", "Pod", spec)
#define OBJECT(api_version, kind, metadata, spec) \
    "{apiVersion: " api_version ", kind: " kind ", metadata: {name: web, namespace: team, " metadata "}, spec: {" spec "}}"
#define A_POD(metadata, spec) OBJECT("v1", "Pod", metadata, spec)
#define A_DEPLOYMENT(metadata, replicas, image) \
    OBJECT("apps/v1", "Deployment", metadata, "replicas: " replicas ", " POD_TEMPLATE(ONE(image)))
#define UPDATE(old, new) "operation: UPDATE, oldObject: " old ", object: " new
#define DEBUGGED(image) "subResource: ephemeralcontainers, " UPDATE(A_POD("", ONE("r.io/by-a:1")), \
    A_POD("", ONE("r.io/by-a:1") ", ephemeralContainers: [{name: debug, image: '" image "'}]"))
#define RULE_FOR(operations) \
    "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [" operations "], resources: [pods]}]}, "
#define RULES_FOR(resources) \
    "matchConstraints: {resourceRules: [{apiGroups: ['*'], apiVersions: [v1], operations: [CREATE], resources: [" resources "]}]}, "
#define OWNED(image) "object: " OBJECT("apps/v1", "ReplicaSet", \
    "ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: d, controller: true}]", POD_TEMPLATE(ONE(image)))
#define NOT_FOUND(image) "Policy p failed: unsigned (" image ": no signatures found)"
#define UNCHECKED "is not verified: no policy performed a signature or attestation check on it"
#define AWAY "the registry is away"
#define EXCEPTION(spec) KYVERNO("PolicyException", "name: e, namespace: x", \
    "policyRefs: [{kind: ImageValidatingPolicy, name: p}], " spec)

static const ImageCase verifying[] = {
    {"a signed image is pinned", USUAL(""), POD(ONE("r.io/by-a:1")), .has = "\"r.io/by-a:1" AT "\""},
    {"defaults are written out", USUAL(""), POD(ONE("by-a")), .has = "\"docker.io/by-a:latest" AT},
    {"localhost is a registry", USUAL(""), POD(ONE("localhost/by-a")), .has = "\"localhost/by-a:latest" AT},
    {"a digest stays", USUAL(""), POD(ONE("by-a" AT_OLD))},
    {"unsigned", USUAL(""), POD(TWO("r.io/by-a:1", "r.io/x:1")), NOT_FOUND("r.io/x:1" AT)},
    {"another signer", USUAL(""), POD(ONE("by-b" AT)), "failed the identity step: expected a)"},
    {"an init container", USUAL(""), POD(ONE("by-a") ", initContainers: [{name: i, image: x" AT "}]"), NOT_FOUND("x" AT)},
    {"an annotation proves nothing", USUAL(""),
     "object: " A_POD("annotations: {kyverno.io/image-verification-outcomes: '{\"p\":{\"status\":\"pass\"}}'}", ONE("x" AT)),
     NOT_FOUND("x" AT)},
    {"an ephemeral container", NAMED("p", RULE_FOR("CREATE") ATTESTORS VERIFIES), DEBUGGED("x" AT), NOT_FOUND("x" AT)},
    {"which is pinned alone", USUAL(""), DEBUGGED("r.io/by-a:2"),
     .has = "by-a:1\"}],\"ephemeralContainers\":[{\"name\":\"debug\",\"image\":\"r.io/by-a:2" AT},
    {"a CronJob", USUAL(""), REQUEST_FOR("batch/v1", "CronJob", "jobTemplate: {spec: {" POD_TEMPLATE(ONE("r.io/by-a:1")) "}}"),
     .has = "by-a:1" AT},
    {"a Deployment", USUAL(""), "object: " A_DEPLOYMENT("", "1", "x" AT), NOT_FOUND("x" AT)},
    {"no autogen", USUAL("autogen: {podControllers: {controllers: []}}"), "object: " A_DEPLOYMENT("", "1", "x"), .asks_nothing = true},
    {"a Deployment's ReplicaSet keeps its template", USUAL(""), OWNED("by-a")},
    {"also if a rule names it", NAMED("p", RULES_FOR("pods, deployments, replicasets") ATTESTORS VERIFIES), OWNED("by-a")},
    {"but needs a digest if nothing pins its pods", NAMED("p", RULES_FOR("replicasets") ATTESTORS VERIFIES), OWNED("by-a"),
     "does not have a digest"},
    {"a subject with a pattern", POLICY("attestors: [{name: a, cosign: {keyless: {identities: "
     "[{subject: a, subjectRegExp: '.', issuer: i, issuerRegExp: '.'}]}}}], " VERIFIES), POD(ONE("by-a" AT))},
    {"pinning comes after other mutations", USUAL("") KYVERNO("MutatingPolicy", "name: z", ON_PODS
     "mutations: [" JSON_PATCH("JSONPatch{op: 'replace', path: '/spec/containers/0/image', value: 'mirror.io/by-a:1'}") "]"),
     POD(ONE("down")), .has = "mirror.io/by-a:1" AT},
    {"verifyDigest", USUAL(SWITCHES("mutateDigest: false")), POD(ONE("by-a")), "Policy p failed: image by-a does not have a digest"},
    {"no digests", USUAL(SWITCHES("mutateDigest: false, verifyDigest: false")), POD(ONE("by-a"))},
    {"attestors are counted", POLICY(BOTH_ATTESTORS CHECK(EACH("verifyImageSignatures(image, [attestors.a, attestors.b]) == 2"))),
     POD(TWO("by-a-by-b" AT, "by-a" AT)), "(by-a" AT ": for the attestor 'b', a bundle failed the identity step: expected b)"},
    {"annotations", POLICY("attestors: [{name: a, cosign: {annotations: {team: b}, keyless: {identities: [{subject: a, issuer: i}]}}}], " VERIFIES),
     POD(ONE("by-a" AT)), "has the annotation team=\"a\", expected \"b\")"},
    {"the default message", POLICY(ATTESTORS VALIDATES("false")), POD(ONE("x" AT)), "failed: CEL expression validation failed at index 0"},
    {"a list of the policy's own", POLICY(ATTESTORS "images: [{name: v, expression: 'object.spec.volumes.map(v, v.image.reference)'}], "
     CHECK("(images.v + images.containers).all(image, " SIGNED ")")),
     POD(ONE("by-a") ", volumes: [{image: {reference: by-a-2}}]"), "image by-a-2 does not have a digest"},
    {"one that replaces containers", USUAL("images: [{name: containers, expression: '[]'}]"), POD(ONE("x" AT))},
    {"one of the wrong type", USUAL("images: [{name: v, expression: object.spec}]"), POD(ONE("x" AT)), "not a list of strings"},
    {"a kind with no containers", NAMED("p", ON_CONFIG_MAPS ATTESTORS VERIFIES), "", "no such key: containers"},
};

static const ImageCase selecting[] = {
    {"not selected", USUAL(GLOB("r.io/*")), POD(ONE("down")), .asks_nothing = true},
    {"another spelling", USUAL(GLOB("r.io/*")), POD(ONE("R.IO:443/x" AT)), NOT_FOUND("R.IO:443/x" AT)},
    {"pinning does not escape a glob", USUAL(GLOB("x")), POD(ONE("x")), NOT_FOUND("docker.io/x:latest" AT)},
    {"nor an expression", USUAL(SELECTOR("ref == 'x'")), POD(ONE("x")), NOT_FOUND("x" AT)},
    {"which sees the normal form", USUAL(SELECTOR("ref.startsWith('docker.io/library/')")), POD(ONE("x" AT)), NOT_FOUND("x" AT)},
    {"and may exempt", USUAL(SELECTOR("!ref.startsWith('docker.io/acme/')")), POD(ONE("docker.io/acme/x")), .asks_nothing = true},
    {"its error denies", USUAL(IGNORES SELECTOR("int(ref) > 0")), POD(ONE("x")), ""},
    {"others count 0", POLICY(ATTESTORS GLOB("r.io/*") CHECK("verifyImageSignatures('by-a', [attestors.a]) == 0")), POD(ONE("x")),
     .asks_nothing = true},
};

#define ATTESTED "verifyAttestationSignatures(image, attestations.sbom, [attestors.a]) > 0"
#define PAYLOAD "extractPayload(image, attestations.sbom).predicate.bomFormat == 'CycloneDX'"
#define COMPUTED(expression) \
    "attestors: [{name: a, cosign: {keyless: {identities: [{subjectExpression: \"" expression "\", issuer: i}]}}}], "

static const ImageCase attesting[] = {
    {"a payload", POLICY(ATTESTORS SBOM CHECK(EACH(ATTESTED " && " PAYLOAD))), POD(ONE("by-a-sbom" AT))},
    {"another type", POLICY(ATTESTORS SBOM CHECK(EACH(ATTESTED))), POD(ONE("by-a" AT)), "expected one of type https://cyclonedx.org/bom)"},
    {"an unverified payload", POLICY(IGNORES ATTESTORS SBOM CHECK(EACH(SIGNED " && " PAYLOAD))), POD(ONE("by-a-sbom" AT)), "has not been verified"},
    {"one that does not parse", POLICY(IGNORES ATTESTORS SBOM CHECK(EACH(ATTESTED " && " PAYLOAD))), POD(ONE("by-a-sbom-garbled" AT)), ""},
    {"an unknown name", POLICY(ATTESTORS CHECK(EACH("verifyAttestationSignatures(image, 'x', [attestors.a]) > 0"))),
     POD(ONE("by-a" AT)), "the policy has no attestation 'x'"},
    {"a referrer needs Notation", POLICY(ATTESTORS "attestations: [{name: sbom, referrer: {type: t}}], " CHECK(EACH(ATTESTED))),
     POD(ONE("by-a-sbom" AT)), "a notary attestor)"},
    {"a computed subject", POLICY("variables: [{name: v, expression: object.metadata.namespace}], " COMPUTED("variables.v") VERIFIES),
     POD(TWO("by-team" AT, "by-a" AT)), "(by-a" AT ": a bundle failed the identity step: expected team)"},
    {"an empty one", POLICY(IGNORES COMPUTED("''") VERIFIES), POD(ONE("by-a" AT)), "it must give a string that is not empty"},
    {"which counts only if it is used", POLICY(GLOB("r.io/*") COMPUTED("''") VERIFIES), POD(ONE("x"))},
    {"a computed key that is malformed", POLICY(IGNORES "attestors: [{name: a, cosign: {key: {expression: \"'x'\"}}}], " VERIFIES),
     POD(ONE("down" AT)), ""},
};

#define NOT_REQUIRED SWITCHES("required: false")

static const ImageCase failing[] = {
    {"a tag that cannot be resolved", USUAL(""), POD(ONE("down")), "Policy p error: failed to resolve the digest of image down: " AWAY},
    {"could not tell", USUAL(""), POD(ONE("down" AT)), "Policy p error: could not tell whether the image down" AT " is signed: " AWAY},
    {"some signatures are missing", USUAL(""), POD(ONE("partly" AT)), "could not fetch every signature: 429"},
    {"but one is enough", POLICY(BOTH_ATTESTORS CHECK(EACH("verifyImageSignatures(image, [attestors.a, attestors.b]) > 0"))),
     POD(ONE("partly-by-a" AT))},
    {"a short count is no failure", POLICY(BOTH_ATTESTORS CHECK(EACH("verifyImageSignatures(image, [attestors.a, attestors.b]) > 1"))),
     POD(ONE("partly-by-a" AT)), "429; a bundle failed the identity step: expected b"},
    {"Ignore", USUAL(IGNORES), POD(TWO("down", "r.io/by-a:1")), .has = "by-a:1" AT},
    {"through a variable", POLICY(IGNORES ATTESTORS "variables: [{name: v, expression: \"" EACH(SIGNED) "\"}], " CHECK("variables.v")),
     POD(ONE("down" AT))},
    {"Ignore admits nothing unsigned", USUAL(IGNORES), POD(ONE("x" AT)), NOT_FOUND("x" AT)},
    {"nor beside an image that is away", USUAL(IGNORES NOT_REQUIRED), POD(TWO("down", "x" AT)), NOT_FOUND("x" AT)},
    {"however the images are read", POLICY(IGNORES NOT_REQUIRED ATTESTORS
     CHECK("object.spec.containers.map(c, verifyImageSignatures(c.image, [attestors.a])).all(n, n > 0)")),
     POD(TWO("down", "x" AT)), "failed signature or attestation verification (no signatures found)"},
    {"nor one that lacks only its attestation", POLICY(IGNORES ATTESTORS SBOM
     CHECK("object.spec.containers.map(c, c.image).map(image, " SIGNED " && " ATTESTED ").all(e, e)")),
     POD(TWO("down", "by-a" AT)), "expected one of type https://cyclonedx.org/bom)"},
    {"nor one of which something else is unknown", POLICY(IGNORES ATTESTORS CHECK(EACH("getImageData(image).config.os == 'linux' && " SIGNED))),
     POD(TWO("down", "opaque" AT)), NOT_FOUND("opaque" AT)},
    {"which passes if it is signed", POLICY(IGNORES BOTH_ATTESTORS CHECK(EACH("getImageData(image).config.os == 'linux' && "
     "(verifyImageSignatures(image, [attestors.b]) > 0 || " SIGNED ")"))), POD(TWO("down", "opaque-by-a" AT))},
    {"nor a bad payload", POLICY(IGNORES ATTESTORS SBOM CHECK(EACH(ATTESTED " && !(" PAYLOAD ")"))), POD(TWO("down", "by-a-sbom" AT)), "unsigned"},
    {"nor a later failure", POLICY(IGNORES ATTESTORS "validations: [{expression: \"" EACH(SIGNED) "\"}, {expression: 'false', message: second}]"),
     POD(ONE("down")), "second"},
    {"nor no image", USUAL(IGNORES), POD(TWO("gone", "down")), "there is no such image"},
    {"nor no digest", USUAL(IGNORES), POD(TWO("down" AT, "gone" AT)), "there is no such image"},
    {"nor no reference", USUAL(IGNORES), POD(ONE("a b")), "'a b' is not an image reference"},
    {"nor another error", POLICY(IGNORES ATTESTORS CHECK("object.a == 1")), POD(ONE("x" AT)), "no such key: a"},
    {"Warn", USUAL("validationActions: [Warn]"), POD(ONE("down")), .warning = "Policy p error: failed to resolve"},
    {"warn mode pins nothing, and asks for no digest",
     NAMED("p, annotations: {usher.internal/mode: warn}", ON_PODS ATTESTORS VERIFIES), POD(ONE("x")),
     .warning = "(in warn mode): unsigned (x: no signatures found)"},
};

#define CATCH_ALL NAMED("all", ON_PODS "attestors: [], " CHECK("true"))

static const ImageCase requiring[] = {
    {"unchecked", POLICY(ATTESTORS CHECK("images.containers.all(image, " SIGNED ")")),
     POD(ONE("by-a") ", initContainers: [{name: i, image: by-a-2" AT "}]"), "image by-a-2" AT " " UNCHECKED},
    {"tolerated", POLICY(ATTESTORS CHECK(EACH("verifyImageSignatures(image, [attestors.a]) >= 0"))), POD(ONE("x" AT)),
     "image x" AT " failed signature or attestation verification (no signatures found)"},
    {"not required", POLICY(ATTESTORS NOT_REQUIRED CHECK("true")), POD(ONE("x" AT))},
    {"by another policy", CATCH_ALL USUAL(GLOB("r.io/*")), POD(ONE("r.io/by-a" AT))},
    {"which selects only some", CATCH_ALL USUAL(GLOB("r.io/*")), POD(ONE("by-a" AT)), UNCHECKED},
    {"or does not apply", CATCH_ALL USUAL("matchConditions: [" CONDITION("false") "]"), POD(ONE("by-a" AT)), UNCHECKED},
    {"or could not tell", CATCH_ALL USUAL(IGNORES), POD(ONE("down" AT)), AWAY},
    {"never by a tenant", CATCH_ALL TENANT(ATTESTORS VERIFIES), POD(ONE("by-a" AT)), UNCHECKED},
    {"nor in warn mode", CATCH_ALL NAMED("p, annotations: {usher.internal/mode: warn}", ON_PODS ATTESTORS VERIFIES), POD(ONE("by-a" AT)), UNCHECKED},
    {"a tenant may rely on the cluster", TENANT("attestors: [], " CHECK("true")) USUAL(""), POD(ONE("by-a" AT))},
    {"an exception", USUAL("") EXCEPTION(""), POD(ONE("x")), .asks_nothing = true},
    {"for one image", POLICY(ATTESTORS CHECK(EACH("image in exceptions.allowedImages || " SIGNED))) EXCEPTION("images: [x]"),
     POD(TWO("x", "r.io/by-a:1")), .has = "\"x\"},{\"name\":\"b\",\"image\":\"r.io/by-a:1" AT},
    {"which the policy must read", USUAL("") EXCEPTION("images: ['x" AT "']"), POD(ONE("x" AT)), NOT_FOUND("x" AT)},
};

#define IN_PROD "matchConditions: [" CONDITION("has(object.metadata.labels)") "], "

static const ImageCase updating[] = {
    {"removing a finalizer", USUAL(""), UPDATE(A_POD("finalizers: [f]", ONE("x")), A_POD("", ONE("x"))), .asks_nothing = true},
    {"scaling down", USUAL(""), UPDATE(A_DEPLOYMENT("", "2", "x"), A_DEPLOYMENT("", "0", "x")), .asks_nothing = true},
    {"with kubectl apply", USUAL(""), UPDATE(A_DEPLOYMENT("annotations: {a: '2'}", "2", "down"), A_DEPLOYMENT("annotations: {a: '0'}", "0", "down"))},
    {"but not to another image", USUAL(""), UPDATE(A_DEPLOYMENT("", "2", "x"), A_DEPLOYMENT("", "1", "y" AT)), NOT_FOUND("y" AT)},
    {"nor on a pod that is being deleted", USUAL(""), UPDATE(A_POD("finalizers: [f]", ONE("x")), A_POD("", ONE("y" AT))), NOT_FOUND("y" AT)},
    {"scaling up", USUAL(""), UPDATE(A_DEPLOYMENT("", "0", "x"), A_DEPLOYMENT("", "1", "x")), NOT_FOUND("x")},
    {"an image that is left alone is not pinned", USUAL(""), UPDATE(A_POD("", TWO("by-a", "by-a")), A_POD("", TWO("by-a", "r.io/by-a:2"))),
     .has = "\"by-a\"},{\"name\":\"b\",\"image\":\"r.io/by-a:2" AT},
    {"but is in another container", USUAL(""), UPDATE(A_POD("", TWO("r.io/by-a:1", "x")), A_POD("", TWO("r.io/by-a:1", "r.io/by-a:1"))),
     .has = "\"b\",\"image\":\"r.io/by-a:1" AT},
    {"the same manifest keeps its digest", USUAL(""), UPDATE(A_POD("", ONE("docker.io/x:latest" AT_OLD)), A_POD("", ONE("x"))),
     .has = "docker.io/x:latest" AT_OLD, .asks_nothing = true},
    {"a label on a pod that failed before", USUAL(""), UPDATE(A_POD("", ONE("x")), A_POD("labels: {a: b}", ONE("x")))},
    {"a label that brings the policy in", USUAL(IN_PROD), UPDATE(A_POD("", ONE("x")), A_POD("labels: {a: b}", ONE("x"))), NOT_FOUND("x")},
    {"a label that changes the signer", POLICY(COMPUTED("object.metadata.labels.team") VERIFIES),
     UPDATE(A_POD("labels: {team: a}", ONE("by-a")), A_POD("labels: {team: b}", ONE("by-a"))), "expected b)"},
    {"an annotation that names another image", POLICY(ATTESTORS CHECK("[object.metadata.annotations.image].all(image, " SIGNED ")")),
     UPDATE(A_POD("annotations: {image: x}", ""), A_POD("annotations: {image: z}", "")), NOT_FOUND("z")},
    {"a label while the registry is away", USUAL(""), UPDATE(A_POD("", ONE("down")), A_POD("labels: {a: b}", ONE("down"))), AWAY},
    {"a deletion", NAMED("p", RULE_FOR("'*'") ATTESTORS VERIFIES), "operation: DELETE, object: null, oldObject: " A_POD("", ONE("x")),
     .asks_nothing = true},
    {"which reads the old images", NAMED("p", RULE_FOR("DELETE") ATTESTORS CHECK("images.containers != ['x']")),
     "operation: DELETE, object: null, oldObject: " A_POD("", ONE("x")), "unsigned"},
};
// clang-format on

#define TEST_OF_ROWS(rows)                                                                         \
    static void rows##_holds(void **state) {                                                       \
        (void)state;                                                                               \
        expect_rows(rows, COUNT_OF(rows));                                                         \
    }

TEST_OF_ROWS(verifying)
TEST_OF_ROWS(selecting)
TEST_OF_ROWS(attesting)
TEST_OF_ROWS(failing)
TEST_OF_ROWS(requiring)
TEST_OF_ROWS(updating)

// ---- Running ----

static void a_pending_run_asks_every_question(void **state) {
    (void)state;
    static const struct {
        AdmitPhases phase;
        const char *request;
        size_t count;
    } rows[] = {{ADMIT_MUTATE, POD(TWO("x", "y") ", initContainers: [{name: i, image: z}]"), 3},
                {ADMIT_VALIDATE, POD(TWO("x" AT, "y" AT)), 4}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Fixture fixture;
        load(&(AdmitCase){.documents = POLICY(ATTESTORS SBOM "validations: [{expression: \"" EACH(
                              SIGNED) "\"}, {expression: \"" EACH(ATTESTED " && " PAYLOAD) "\"}]"),
                          .request = rows[i].request},
             &fixture);
        registry.is_pending = true;
        assert_false(admit(test_arena(), fixture.set, &fixture.request, &fixture.view,
                           &(AdmitOptions){rows[i].phase}, &(Verdict){0}, &(Diag){0}));
        assert_int_equal(registry.asked.len, rows[i].count);
    }
}

static void required_holds_in_a_webhook_that_lacks_the_verifying_policy(void **state) {
    (void)state;
    static const char *const requests[] = {POD(ONE("by-a" AT)), POD(ONE("x" AT))};
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        AdmitCase row = {.documents = CATCH_ALL USUAL(""), .request = requests[i]};
        Fixture fixture;
        load(&row, &fixture);
        const Policy *all = policy_cursor_next(
            (PolicyCursor[]){policy_set_find(fixture.set, POLICY_VALIDATING, STR("pods"))});
        BoundPolicy alone = {all, all->bindings};
        expect_text("the first policy", all->name, "all");
        assert_true(policy_set_subset(test_arena(), fixture.set, &(BoundPolicyVec){&alone, 1},
                                      &fixture.set));
        assert_int_equal(admit_fixture(&row, &fixture).allowed, i == 0);
    }
}

static void a_stored_tag_is_judged_by_its_signature(void **state) {
    (void)state;
    AdmitCase row = {
        .documents = USUAL(""), .request = POD(ONE("by-a")), .options = {ADMIT_VALIDATE}};
    Fixture fixture;
    load(&row, &fixture);
    expect_contains("at admission", admit_fixture(&row, &fixture).message, "not have a digest");
    fixture.request.purpose = REQUEST_FOR_AUDIT;
    assert_true(admit_fixture(&row, &fixture).allowed);
}

static Str last_credentials(void) {
    Buf text = buf_in(test_arena());
    const ImageAccess *access = &registry.last.access;
    for (size_t i = 0; i < access->secrets.len; i++)
        buf_printf(&text, "%.*s/%.*s%s ", STR_ARG(access->secrets.items[i].namespace_name),
                   STR_ARG(access->secrets.items[i].name),
                   access->secrets.items[i].is_optional ? "?" : "");
    buf_add_cstr(&text, access->omits_own_credentials ? "" : "own");
    return buf_str(&text);
}

static void credentials_stay_where_they_belong(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {USUAL(""), "team/pod? own"},
        {USUAL("credentials: {secrets: [s]}"), "/s team/pod? "},
        {USUAL("credentials: {secrets: [s], providers: [default]}"), "/s team/pod? own"},
        {TENANT(ATTESTORS VERIFIES "credentials: {secrets: [s], providers: [default]}"),
         "team/s team/pod? "},
        {KYVERNO("NamespacedValidatingPolicy", "name: t, namespace: team",
                 ON_PODS VALIDATES("image.GetMetadata('x').config.os == 'linux'")),
         "team/pod? "},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AdmitCase row = {.documents = rows[i][0],
                         .request = POD(ONE("by-a") ", imagePullSecrets: [{name: pod}]")};
        assert_true(run(&row).allowed);
        expect_text(rows[i][0], last_credentials(), rows[i][1]);
    }
}

static void a_tenant_who_names_a_secret_must_be_able_to_read_it(void **state) {
    (void)state;
    Fixture fixture;
    load(&(AdmitCase){.documents = TENANT(ATTESTORS VERIFIES "credentials: {secrets: [s]}")},
         &fixture);
    const PolicyNeeds *needs = policy_set_needs(fixture.set);
    expect_text("needs", needs->images, "team/t");
    assert_int_equal(needs->pull_secrets.len, 1);
    PolicyAccessVec accesses = {0};
    for (size_t i = 0; i < policy_set_count(fixture.set); i++) {
        const Policy *policy = policy_set_at(fixture.set, i);
        assert_true(tenancy_check_adopted(test_arena(), policy, &(Diag){0}));
        assert_true(tenancy_add_author_accesses(test_arena(), policy, &accesses));
    }
    bool reads_secrets = false;
    for (size_t i = 0; i < accesses.len; i++)
        reads_secrets |= tenancy_covers_secrets(&accesses.items[i]);
    assert_true(reads_secrets);
}

static void every_field_of_an_attestor_reaches_the_view(void **state) {
    (void)state;
    Arena *arena = test_arena();
    Str key = test_key_pem(test_key(NULL)), ca = test_ca("CN=ca", NULL)->pem;
    const char *key_text = json_text(arena, value_string(key)).ptr;
    const char *ca_text = json_text(arena, value_string(ca)).ptr;
    AdmitCase row = {.request = POD(ONE("x" AT))};
    row.documents =
        str_format(
            arena,
            POLICY(VERIFIES
                   "attestors: [{name: a, cosign: {key: {data: %s, "
                   "hashAlgorithm: sha512}, ctlog: {rekorPubKey: %s, tsaCertChain: %s, "
                   "insecureIgnoreSCT: true}, "
                   "source: {repository: s.io/sigs, tagPrefix: p-, PullSecrets: [{name: s}]}}}]"),
            key_text, key_text, ca_text)
            .ptr;
    run(&row);
    assert_true(registry.signer.kind == SIGNER_KEY && !registry.signer.ignores_log &&
                str_eq(registry.signer.key, key) && str_eq(registry.signer.log_key, key) &&
                str_eq(registry.signer.timestamp_chain, ca) &&
                str_is(registry.signer.hash_algorithm, "sha512") &&
                str_is(registry.last.location.repository, "s.io/sigs") &&
                str_is(registry.last.location.tag_prefix, "p-"));
    expect_text("source", last_credentials(), "/s own");

    row.documents =
        str_format(arena,
                   POLICY(VERIFIES "attestors: [{name: a, cosign: {keyless: {roots: %s, "
                                   "additionalExtensions: {sourceRepositoryURI: u}, identities: "
                                   "[{subjectRegExp: s, issuerRegExp: i}]}, "
                                   "ctlog: {ctLogPubKey: %s, insecureIgnoreTlog: true}, "
                                   "trustedRoot: {expression: \"'root'\"}}}]"),
                   ca_text, key_text)
            .ptr;
    run(&row);
    assert_true(registry.signer.kind == SIGNER_KEYLESS && registry.signer.ignores_log &&
                str_eq(registry.signer.roots, ca) && str_eq(registry.signer.ct_log_key, key) &&
                str_is(registry.signer.identities.items[0].issuer_pattern, "i") &&
                str_is(registry.signer.trusted_root, "root"));
    expect_json("extensions", registry.signer.extensions, "{\"sourceRepositoryURI\": \"u\"}");

    row.documents =
        str_format(arena,
                   POLICY(VERIFIES "attestors: [{name: a, cosign: {certificate: "
                                   "{cert: {expression: \"'leaf'\"}, certChain: {value: %s}}}}]"),
                   ca_text)
            .ptr;
    run(&row);
    assert_true(registry.signer.kind == SIGNER_CERTIFICATE && str_eq(registry.signer.chain, ca) &&
                str_is(registry.signer.certificate, "leaf"));

    row.documents =
        str_format(arena,
                   POLICY("attestations: [{name: sbom, referrer: {type: t}}], " CHECK(
                       EACH(ATTESTED)) "attestors: [{name: a, notary: {certs: {value: %s}, "
                                       "tsaCerts: {expression: \"'tsa'\"}}}]"),
                   ca_text)
            .ptr;
    run(&row);
    assert_true(registry.signer.kind == SIGNER_NOTATION && str_eq(registry.signer.roots, ca) &&
                str_is(registry.signer.timestamp_chain, "tsa") &&
                str_is(registry.last.artifact_type, "t"));
}

static void a_trace_shows_each_image_and_changes_no_verdict(void **state) {
    (void)state;
    // The breakdown of the first validation runs the call that `||` has skipped.
    AdmitCase row = {.documents = POLICY(ATTESTORS CHECK(
                         "[images.containers[0]].all(image, " SIGNED ") || "
                         "verifyImageSignatures(images.containers[1], [attestors.a]) > 0")),
                     .request = POD(TWO("r.io/by-a:1", "by-a" AT)),
                     .options = {ADMIT_BOTH}};
    Fixture fixture;
    load(&row, &fixture);
    TracerOptions options = {.policies = {&STR("p"), 1}};
    Tracer *tracer = tracer_start(test_arena(), fixture.set, &fixture.view, &options, &row.options);
    expect_contains("the verdict", admit_fixture(&row, &fixture).message, UNCHECKED);
    Value trace;
    assert_true(tracer_finish(tracer, &fixture.request, &trace, &(Diag){0}));
    Str text = json_text(test_arena(), trace);
    expect_contains("pinning", text, "\"result\":\"pinned\",\"reason\":\"sha256:" HEX);
    expect_contains("verifying", text, "\"result\":\"verified\",\"reason\":\"signed by a\"");
}

static void the_examples_of_the_reference_hold(void **state) {
    (void)state;
    Buf validations = buf_in(test_arena());
    for (size_t i = 0; i < kyverno_images_library.count; i++)
        buf_printf(&validations, "{expression: \"%s\"}, ",
                   kyverno_images_library.overloads[i].example);
    AdmitCase row = {.request = POD(ONE("by-release-sbom"))};
    row.documents =
        str_format(test_arena(),
                   POLICY(SBOM "attestors: [" ATTESTOR("release") "], validations: [%s]"),
                   buf_cstr(&validations))
            .ptr;
    expect_text("the denial", run(&row).message, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(verifying_holds),
        cmocka_unit_test(selecting_holds),
        cmocka_unit_test(attesting_holds),
        cmocka_unit_test(failing_holds),
        cmocka_unit_test(requiring_holds),
        cmocka_unit_test(updating_holds),
        cmocka_unit_test(a_pending_run_asks_every_question),
        cmocka_unit_test(required_holds_in_a_webhook_that_lacks_the_verifying_policy),
        cmocka_unit_test(a_stored_tag_is_judged_by_its_signature),
        cmocka_unit_test(credentials_stay_where_they_belong),
        cmocka_unit_test(a_tenant_who_names_a_secret_must_be_able_to_read_it),
        cmocka_unit_test(every_field_of_an_attestor_reaches_the_view),
        cmocka_unit_test(a_trace_shows_each_image_and_changes_no_verdict),
        cmocka_unit_test(the_examples_of_the_reference_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// Turns an attestor into a SignerSpec: at load, and for its expressions at each request.
#include "policy/dialect/kyverno/images/internal.h"

#include "cel/lib/opaque.h"
#include "data/scalar/image_reference.h"

#include <stddef.h>

#define MAX_SIGNER_MEMORY (64 * MIB)
#define PUBLIC_TUF "https://tuf-repo-cdn.sigstore.dev"
#define PUBLIC_REKOR "https://rekor.sigstore.dev"

// ---- The schema ----

static size_t count_given(Value map, const char *keys) {
    size_t count = 0;
    for (Str rest = str_from(keys), key; str_next_part(&rest, ' ', &key);) {
        Value value = value_get(map, key);
        count += value.kind == VALUE_STRING ? value.len > 0 : value_is_set(value);
    }
    return count;
}

static bool check_one_of(Node map, const char *keys, Diag *diag) {
    if (count_given(map.value, keys) == 1)
        return true;
    Buf text = {0};
    for (Str rest = str_from(keys), key; str_next_part(&rest, ' ', &key);)
        buf_printf(&text, "%s`%.*s`", !text.len ? "" : rest.len ? ", " : " and ", STR_ARG(key));
    diag_set(diag, map.key_span, "it needs exactly one of %s", buf_cstr(&text));
    buf_free(&text);
    return false;
}

static bool check_text(Node node, Diag *diag) {
    return count_given(node.value, "value expression") == 0 ||
           check_one_of(node, "value expression", diag);
}

static bool check_key(Node node, Diag *diag) {
    return check_one_of(node, "data expression kms", diag);
}

// An exact value may have a pattern beside it, and then both must match.
static bool check_identity(Node node, Diag *diag) {
    if (count_given(node.value, "subject subjectRegExp subjectExpression") == 0)
        return diag_fail(diag, node.key_span,
                         "it needs `subject`, `subjectRegExp` or `subjectExpression`");
    if (count_given(node.value, "subjectRegExp subjectExpression") > 1)
        return diag_fail(diag, node.key_span,
                         "it cannot have both `subjectRegExp` and `subjectExpression`");
    return count_given(node.value, "issuer issuerRegExp") > 0 ||
           diag_fail(diag, node.key_span, "it needs `issuer` or `issuerRegExp`");
}

static bool check_repository(Node node, Diag *diag) {
    Str text = value_str(node.value);
    ImageReference reference;
    return text.len == 0 ||
           (image_reference_parse(text, &reference) &&
            reference.path.ptr + reference.path.len == text.ptr + text.len) ||
           diag_fail(diag, node.span, "'%.*s' is not a repository, such as ghcr.io/acme/signatures",
                     STR_ARG(text));
}

static bool check_cosign(Node node, Diag *diag) {
    return check_one_of(node, "key keyless certificate", diag);
}

static bool check_attestor(Node node, Diag *diag) {
    return check_one_of(node, "cosign notary", diag);
}

// clang-format off
#define MAP_SCHEMA(...) (&(const DocSchema){VALUE_MAP, DOC_FIELDS(__VA_ARGS__)})

static const DocSchema text_schema = {VALUE_MAP, DOC_FIELDS(
    {"value", &doc_string}, {"expression", &doc_string}), .check = check_text};

static const DocSchema key_schema = {VALUE_MAP, DOC_FIELDS(
    {"data", &doc_string}, {"expression", &doc_string}, {"kms", &doc_string},
    {"hashAlgorithm", DOC_ENUM("sha224", "sha256", "sha384", "sha512", "")}), .check = check_key};

static const DocSchema identity_schema = {VALUE_MAP, DOC_FIELDS(
    {"subject", &doc_string}, {"subjectRegExp", &doc_string}, {"subjectExpression", &doc_string},
    {"issuer", &doc_string}, {"issuerRegExp", &doc_string}), .check = check_identity};

static const DocSchema identities_schema = {VALUE_LIST, .item = &identity_schema,
    .max_items = IMAGES_MAX_SIGNERS};

static const DocSchema cosign_schema = {VALUE_MAP, DOC_FIELDS(
    {"key", &key_schema},
    {"keyless", MAP_SCHEMA({"identities", &identities_schema, DOC_REQUIRED},
                           {"roots", &doc_string}, {"additionalExtensions", &doc_string_map})},
    {"certificate", MAP_SCHEMA({"cert", &text_schema}, {"certChain", &text_schema})},
    {"ctlog", MAP_SCHEMA({"url", &doc_string}, {"rekorPubKey", &doc_string},
                         {"ctLogPubKey", &doc_string}, {"tsaCertChain", &doc_string},
                         {"insecureIgnoreTlog", &doc_boolean}, {"insecureIgnoreSCT", &doc_boolean})},
    {"trustedRoot", &text_schema},
    {"tuf", MAP_SCHEMA({"mirror", &doc_string},
                       {"root", MAP_SCHEMA({"path", &doc_string}, {"data", &doc_string})})},
    {"source", MAP_SCHEMA({"repository", &(const DocSchema){VALUE_STRING, .check = check_repository}},
                          {"tagPrefix", &doc_string},
                          {"PullSecrets", DOC_LIST(MAP_SCHEMA({"name", &doc_string, DOC_REQUIRED}))})},
    {"annotations", &doc_string_map}), .check = check_cosign};

const DocSchema images_attestor_schema = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string, DOC_REQUIRED},
    {"cosign", &cosign_schema},
    {"notary", MAP_SCHEMA({"certs", &text_schema, DOC_REQUIRED}, {"tsaCerts", &text_schema})}),
    .check = check_attestor};

// The texts of a signer. Those that it can do without come first: see locate_failure.
static const struct {
    const char *path, *expression_path;
    size_t offset;
} texts[] = {
    {"cosign.trustedRoot.value", "cosign.trustedRoot.expression", offsetof(SignerSpec, trusted_root)},
    {"cosign.ctlog.rekorPubKey", NULL, offsetof(SignerSpec, log_key)},
    {"cosign.ctlog.ctLogPubKey", NULL, offsetof(SignerSpec, ct_log_key)},
    {"cosign.ctlog.tsaCertChain", NULL, offsetof(SignerSpec, timestamp_chain)},
    {"cosign.keyless.roots", NULL, offsetof(SignerSpec, roots)},
    {"cosign.key.hashAlgorithm", NULL, offsetof(SignerSpec, hash_algorithm)},
    {"notary.tsaCerts.value", "notary.tsaCerts.expression", offsetof(SignerSpec, timestamp_chain)},
    {"cosign.certificate.certChain.value", "cosign.certificate.certChain.expression", offsetof(SignerSpec, chain)},
    {"cosign.certificate.cert.value", "cosign.certificate.cert.expression", offsetof(SignerSpec, certificate)},
    {"cosign.key.data", "cosign.key.expression", offsetof(SignerSpec, key)},
    {"notary.certs.value", "notary.certs.expression", offsetof(SignerSpec, roots)},
};
// clang-format on

static Str *text_at(SignerSpec *signer, size_t offset) {
    return (Str *)(void *)((char *)signer + offset);
}

// ---- What usher does not do ----

static bool is_url(Str text, const char *wanted) {
    str_take_suffix(&text, STR("/"));
    return text.len == 0 || str_is(text, wanted);
}

static bool check_supported(PolicyDraft *draft, Node cosign) {
    Diag *diag = draft->reader->diag;
    Node kms = node_path(cosign, "key.kms"), tuf = node_field(cosign, "tuf");
    if (value_str(kms.value).len > 0)
        return policy_unsupported(
            diag, kms.span,
            "print the public key with `cosign public-key --key ADDRESS`, and "
            "put it in key.data, or in a ConfigMap that key.expression reads",
            "its key is in a KMS, and usher asks none");
    bool has_root = count_given(value_field(cosign.value, "trustedRoot"), "value expression") > 0;
    if (!has_root && (!is_url(value_text(tuf.value, "mirror"), PUBLIC_TUF) ||
                      count_given(value_field(tuf.value, "root"), "path data") > 0))
        return policy_unsupported(diag, tuf.key_span,
                                  "give that repository's trusted_root.json as cosign.trustedRoot, "
                                  "or remove `tuf` and give it with --trusted-root",
                                  "it names a TUF repository of its own, and usher contacts none");
    Value log = value_field(cosign.value, "ctlog");
    if (has_root || is_url(value_text(log, "url"), PUBLIC_REKOR) || draft->policy.is_copy ||
        value_text(log, "rekorPubKey").len > 0 ||
        value_is_true(value_field(log, "insecureIgnoreTlog")))
        return true;
    return policy_warn_at(draft->reader, node_path(cosign, "ctlog.url").span,
                          "give the log's key as ctlog.rekorPubKey, or in --trusted-root",
                          "usher contacts no log, so this one counts only if its key is in usher's "
                          "trusted root");
}

// ---- Checking at load ----

bool images_try_signer(const SignerSpec *spec, Diag *diag) {
    Arena scratch = arena_make(MAX_SIGNER_MEMORY);
    const Signer *signer;
    bool is_loaded = signer_load(&scratch, spec, &signer, diag);
    arena_free(&scratch);
    return is_loaded;
}

static bool fails_alike(const SignerSpec *spec, const Diag *failure) {
    Diag diag = {0};
    return !images_try_signer(spec, &diag) && strcmp(diag.message, failure->message) == 0;
}

// A signer's errors have no place. The part at fault is the first without which the error changes.
static Span locate_failure(Node written, const SignerSpec *spec, const Diag *failure) {
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Node text = node_path(written, texts[i].path);
        SignerSpec without = *spec;
        *text_at(&without, texts[i].offset) = STR("");
        if (value_str(text.value).len > 0 && !fails_alike(&without, failure))
            return text.key_span;
    }
    Node keyless = node_path(written, "cosign.keyless");
    SignerSpec one = *spec;
    one.extensions = NO_VALUE;
    if (!fails_alike(&one, failure))
        return node_field(keyless, "additionalExtensions").key_span;
    one.identities.len = 1;
    for (size_t i = 0; i < spec->identities.len; i++, one.identities.items++)
        if (fails_alike(&one, failure))
            return node_at(node_field(keyless, "identities"), i).span;
    return written.span;
}

// If all that names the signer is computed, a made-up identity lets the other parts be checked.
static bool check_signer(Node written, const Attestor *attestor, Diag *diag) {
    SignerIdentity anybody = {.subject = STR("subject"), .issuer = STR("issuer")};
    SignerSpec spec = attestor->signer;
    bool is_named =
        spec.key.len + spec.certificate.len + spec.chain.len + spec.roots.len + spec.identities.len;
    if (!is_named && attestor->computed.len > 0) {
        if (spec.kind == SIGNER_NOTATION)
            return true;
        spec.kind = SIGNER_KEYLESS;
        spec.identities = (SignerIdentityVec){&anybody, 1};
        spec.hash_algorithm = STR("");
    }
    if (images_try_signer(&spec, diag))
        return true;
    Span span = locate_failure(written, &spec, diag);
    return diag_fail(diag, span, "the attestor '%.*s': %s", STR_ARG(attestor->name), diag->message);
}

// ---- Reading ----

static bool add_computed(PolicyDraft *draft, Node text, ComputedField field, Attestor *out) {
    return value_str(text.value).len == 0 ||
           (images_compile(draft, text, CEL_STRING, &field.expression) &&
            (VEC_PUSH(draft->reader->arena, &out->computed, field) ||
             diag_no_memory(draft->reader->diag)));
}

// Until a subjectExpression is run, its identity has a pattern that matches nothing.
static bool read_identities(PolicyDraft *draft, Node identities, Attestor *out) {
    for (size_t i = 0; i < value_item_count(identities.value); i++) {
        Value item = identities.value.items[i];
        Node computed = node_field(node_at(identities, i), "subjectExpression");
        SignerIdentity identity = {.subject = value_text(item, "subject"),
                                   .subject_pattern = value_str(computed.value).len
                                                          ? STR("a^")
                                                          : value_text(item, "subjectRegExp"),
                                   .issuer = value_text(item, "issuer"),
                                   .issuer_pattern = value_text(item, "issuerRegExp")};
        if (!VEC_PUSH(draft->reader->arena, &out->signer.identities, identity))
            return diag_no_memory(draft->reader->diag);
        if (!add_computed(draft, computed, (ComputedField){"subjectExpression", .identity = i + 1},
                          out))
            return false;
    }
    return true;
}

static bool read_texts(PolicyDraft *draft, Node written, Attestor *out) {
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Str text = value_text(written.value, texts[i].path);
        if (text.len > 0)
            *text_at(&out->signer, texts[i].offset) = text;
        const char *path = texts[i].expression_path;
        if (path && !add_computed(draft, node_path(written, path),
                                  (ComputedField){path, .offset = texts[i].offset}, out))
            return false;
    }
    return true;
}

// Kyverno passes over the settings that an attestor has no use for, and policies often carry them.
static void drop_unused(SignerSpec *signer) {
    if (signer->kind == SIGNER_KEY)
        signer->ignores_sct = false;
    if (signer->kind == SIGNER_KEY || signer->ignores_sct)
        signer->ct_log_key = STR("");
    if (signer->ignores_log)
        signer->log_key = STR("");
}

bool images_read_attestor(PolicyDraft *draft, Node written, Attestor *out) {
    Node cosign = node_field(written, "cosign"), source = node_field(cosign, "source");
    Value value = cosign.value;
    *out = (Attestor){
        .name = value_text(written.value, "name"),
        .signer = {.kind = !value_is_set(value)                          ? SIGNER_NOTATION
                           : value_is_set(value_field(value, "key"))     ? SIGNER_KEY
                           : value_is_set(value_field(value, "keyless")) ? SIGNER_KEYLESS
                                                                         : SIGNER_CERTIFICATE,
                   .extensions =
                       value_unless_empty(value_path(value, "keyless.additionalExtensions")),
                   .ignores_log = value_is_true(value_path(value, "ctlog.insecureIgnoreTlog")),
                   .ignores_sct = value_is_true(value_path(value, "ctlog.insecureIgnoreSCT"))},
        .location = {value_text(source.value, "repository"), value_text(source.value, "tagPrefix")},
        .annotations = value_unless_empty(value_field(value, "annotations")),
    };
    if (!check_supported(draft, cosign) || !read_texts(draft, written, out) ||
        !read_identities(draft, node_path(cosign, "keyless.identities"), out))
        return false;
    drop_unused(&out->signer);
    Node secrets = node_field(source, "PullSecrets");
    for (size_t i = 0; i < value_item_count(secrets.value); i++)
        if (!images_read_secret(draft, node_field(node_at(secrets, i), "name"), &out->secrets))
            return false;
    return draft->policy.is_copy || check_signer(written, out, draft->reader->diag);
}

// ---- For one request ----

static void write_attestor(Buf *out, Value self) {
    buf_printf(out, "attestor %.*s", STR_ARG(((const AttestorValue *)self.ptr)->attestor->name));
}

const CelType kyverno_attestor_type = {CEL_KIND_OPAQUE, "kyverno.Attestor", .write = write_attestor,
                                       .go_name = "v1beta1.Attestor"};

// An empty text would leave a part of the signer out, and so let more signatures pass.
static Value compute_fields(Activation *activation, const Attestor *attestor, SignerSpec *signer) {
    Arena *arena = activation->context->arena;
    signer->identities = (SignerIdentityVec){0};
    for (size_t i = 0; i < attestor->signer.identities.len; i++)
        if (!VEC_PUSH(arena, &signer->identities, attestor->signer.identities.items[i]))
            return NO_VALUE;
    for (size_t i = 0; i < attestor->computed.len; i++) {
        const ComputedField *field = &attestor->computed.items[i];
        Value text = activation_run(activation, &field->expression);
        if (text.kind != VALUE_STRING || text.len == 0)
            return cel_error_from(
                str_format(arena, "the %s of the attestor '%.*s' has no value: %.*s", field->path,
                           STR_ARG(attestor->name),
                           STR_ARG(cel_is_error(text) ? cel_error_text(text)
                                                      : STR("it must give a string that is not "
                                                            "empty"))));
        if (field->identity > 0 && field->identity <= signer->identities.len)
            signer->identities.items[field->identity - 1].subject_pattern = value_str(text);
        else
            *text_at(signer, field->offset) = value_str(text);
    }
    return NO_VALUE;
}

Value images_resolve_attestors(Activation *activation) {
    const ImagePolicy *policy = activation->policy->details;
    Arena *arena = activation->context->arena;
    MapBuilder all = {.arena = arena};
    for (size_t i = 0; i < policy->attestors.len; i++) {
        const Attestor *attestor = &policy->attestors.items[i];
        AttestorValue item = {&kyverno_attestor_type, attestor, attestor->signer};
        if (attestor->computed.len > 0)
            item.error = compute_fields(activation, attestor, &item.signer);
        map_put(&all, value_string(attestor->name), cel_opaque_copy(arena, &item, sizeof item));
    }
    return map_finish(&all);
}

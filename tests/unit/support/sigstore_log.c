#include "support/sigstore_log.h"

#include "data/json.h"

#include <inttypes.h>

// An entry's own index differs from its proof's, as in a log with several shards.
#define EARLIER_SHARDS 4000

Str test_log_id(const EVP_PKEY *key) {
    Str der = key_der(test_arena(), key);
    if (!key_is_ed25519(key))
        return test_sha256(der);
    return test_sha256(
        str_concat(test_arena(), STR(REKOR_V2_NAME "\n\x01"), str_skip(der, der.len - 32)));
}

// ---- Bodies ----

static Value hex_hash(Str content) {
    Str hex = hex_encode(test_arena(), test_sha256(content));
    return MAP_OF(test_arena(), FIELD("algorithm", value_cstr("sha256")),
                  FIELD("value", value_string(hex)));
}

static Value with(Value spec, const char *path, Value value) {
    return value_with_path(test_arena(), spec, path, value);
}

static Value hash_v2(Str content) {
    return MAP_OF(test_arena(), FIELD("algorithm", value_cstr("SHA2_256")),
                  FIELD("digest", test_base64(test_sha256(content))));
}

static Value signature_v2(const Submission *sent) {
    Value signature = with(NO_VALUE, "content", test_base64(sent->signature));
    return sent->certificate
               ? with(signature, "verifier.x509Certificate", test_raw_bytes(sent->certificate->der))
               : with(signature, "verifier.publicKey",
                      test_raw_bytes(key_der(test_arena(), sent->key)));
}

static Value spec_of(Str kind, const Submission *sent) {
    Arena *arena = test_arena();
    Value pem = test_base64(sent->certificate ? sent->certificate->pem : test_key_pem(sent->key));
    Value signature = test_base64(sent->signature);
    if (str_is(kind, "hashedrekord 0.0.2"))
        return with(NO_VALUE, "hashedRekordV002",
                    MAP_OF(arena, FIELD("data", hash_v2(sent->message)),
                           FIELD("signature", signature_v2(sent))));
    if (str_is(kind, "dsse 0.0.2"))
        return with(NO_VALUE, "dsseV002",
                    MAP_OF(arena, FIELD("payloadHash", hash_v2(sent->payload)),
                           FIELD("signatures", LIST_OF(arena, signature_v2(sent)))));
    if (str_is(kind, "dsse 0.0.1")) {
        Value only = MAP_OF(arena, FIELD("signature", signature), FIELD("verifier", pem));
        return MAP_OF(arena, FIELD("envelopeHash", hex_hash(sent->envelope)),
                      FIELD("payloadHash", hex_hash(sent->payload)),
                      FIELD("signatures", LIST_OF(arena, only)));
    }
    Value intoto = with(NO_VALUE, "content.hash", hex_hash(sent->envelope));
    if (str_is(kind, "intoto 0.0.1"))
        return with(intoto, "publicKey", pem);
    if (str_is(kind, "intoto 0.0.2")) {
        Value only =
            MAP_OF(arena, FIELD("sig", test_base64(value_str(signature))), FIELD("publicKey", pem));
        intoto = with(intoto, "content.payloadHash", hex_hash(sent->payload));
        return with(intoto, "content.envelope.signatures", LIST_OF(arena, only));
    }
    Value spec = with(NO_VALUE, "data.hash", hex_hash(sent->message));
    return with(with(spec, "signature.content", signature), "signature.publicKey.content", pem);
}

static Submission with_lie(Submission sent, LogLie lie) {
    Str other = STR("something else");
    if (lie == LOGS_OTHER_CONTENT)
        sent.message = sent.payload = sent.envelope = other;
    else if (lie == LOGS_OTHER_SIGNATURE)
        sent.signature = test_sign(sent.key, (SignatureScheme){0}, sent.message);
    else if (lie == LOGS_OTHER_SIGNER && sent.certificate)
        sent.certificate = test_leaf((LeafRecipe){.key = sent.key});
    else if (lie == LOGS_OTHER_SIGNER)
        sent.key = test_key(NULL);
    return sent;
}

// ---- The tree, by the recursive definition of RFC 6962 ----

typedef struct {
    int64_t index;
    Str body; // of that entry; each other one is a number
    ListBuilder path;
} Tree;

// The hash of the entries [from, to). Also adds their part of the audit path.
static Str tree_hash(Tree *tree, int64_t from, int64_t to) {
    Arena *arena = test_arena();
    if (to - from == 1) {
        Str body = from == tree->index ? tree->body : str_format(arena, "%" PRId64, from);
        return test_sha256(str_concat(arena, STR("\x00"), body));
    }
    int64_t half = 1;
    while (half * 2 < to - from)
        half *= 2;
    Str left = tree_hash(tree, from, from + half), right = tree_hash(tree, from + half, to);
    if (from <= tree->index && tree->index < to)
        list_add(&tree->path, test_base64(tree->index < from + half ? right : left));
    return test_sha256(str_concat(arena, STR("\x01"), str_concat(arena, left, right)));
}

static Value count_json(int64_t count) {
    return count ? value_string(str_format(test_arena(), "%" PRId64, count)) : NO_VALUE;
}

static Value proof_json(const EntryRecipe *recipe, EVP_PKEY *log, Str body) {
    Arena *arena = test_arena();
    int64_t size = recipe->tree_size ? recipe->tree_size : 11;
    Tree tree = {recipe->tree_size ? recipe->index : 5, body, {.arena = arena}};
    Value root = test_base64(tree_hash(&tree, 0, size));
    bool is_v2 = key_is_ed25519(log);
    Str text = str_format(arena, "%s\n%" PRId64 "\n%.*s\n",
                          text_or(recipe->origin, is_v2 ? REKOR_V2_NAME : REKOR_V1_NAME " - 42"),
                          size, STR_ARG(value_str(root)));
    Str signature = test_sign(recipe->key ? recipe->key : log, (SignatureScheme){0}, text);
    Str line = base64_text(arena, str_concat(arena, str_slice(test_log_id(log), 0, 4), signature));
    Str checkpoint = str_format(
        arena, "%s\n%s— %s %.*s\n", text.ptr, text_or(recipe->other_signatures, ""),
        text_or(recipe->signer_name, is_v2 ? REKOR_V2_NAME : REKOR_V1_NAME), STR_ARG(line));
    return MAP_OF(arena, FIELD("logIndex", count_json(tree.index)),
                  FIELD("treeSize", count_json(size)), FIELD("rootHash", root),
                  FIELD("hashes", value_unless_empty(list_finish(&tree.path))),
                  FIELD("checkpoint", MAP_OF(arena, FIELD("envelope", value_string(checkpoint)))));
}

static Value promise_json(const EntryRecipe *recipe, EVP_PKEY *log, Str body) {
    Arena *arena = test_arena();
    Value promised = MAP_OF(arena, FIELD("body", test_base64(body)),
                            FIELD("integratedTime", value_int(TEST_TIME + recipe->time)),
                            FIELD("logID", value_string(hex_encode(arena, test_log_id(log)))),
                            FIELD("logIndex", value_int(EARLIER_SHARDS + recipe->index)));
    Str signature = test_sign(recipe->key ? recipe->key : log, (SignatureScheme){0},
                              json_text(arena, promised));
    return MAP_OF(arena, FIELD("signedEntryTimestamp", test_base64(signature)));
}

Value test_log_entry(const EntryRecipe *recipe, Submission submission) {
    Arena *arena = test_arena();
    Str both = str_from(
        text_or(recipe->kind, submission.is_envelope ? "dsse 0.0.1" : "hashedrekord 0.0.1"));
    Str kind, version;
    str_cut(both, ' ', &kind, &version);
    Submission sent = with_lie(submission, recipe->lie);
    Value fields = MAP_OF(arena, FIELD("apiVersion", value_string(version)),
                          FIELD("kind", value_string(kind)), FIELD("spec", spec_of(both, &sent)));
    Str body = json_text(arena, test_patched(fields, recipe->body_patch));
    bool is_v2 = str_is(both, "hashedrekord 0.0.2") || str_is(both, "dsse 0.0.2");
    EVP_PKEY *log = is_v2 ? test_sigstore()->rekor_v2 : test_sigstore()->rekor_v1;
    return MAP_OF(arena, FIELD("logIndex", count_json(EARLIER_SHARDS + recipe->index)),
                  FIELD("logId", MAP_OF(arena, FIELD("keyId", test_base64(test_log_id(log))))),
                  FIELD("kindVersion", MAP_OF(arena, FIELD("kind", value_string(kind)),
                                              FIELD("version", value_string(version)))),
                  FIELD("integratedTime", is_v2 ? NO_VALUE : count_json(TEST_TIME + recipe->time)),
                  FIELD("inclusionPromise", is_v2 ? NO_VALUE : promise_json(recipe, log, body)),
                  FIELD("inclusionProof", proof_json(recipe, log, body)),
                  FIELD("canonicalizedBody", test_base64(body)));
}

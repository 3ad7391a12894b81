// signature/sigstore/bundle.c: reads a Sigstore bundle of version 0.1, 0.2 or 0.3.
#include "signature/crypto/timestamp.h"
#include "signature/sigstore/material.h"

// These two are sigstore-go's limits.
#define MAX_LOG_ENTRIES 32
#define MAX_TIMESTAMPS 32

// Bounds the certificates that all of a bundle's timestamps can make OpenSSL decode.
#define MAX_ALL_TIMESTAMPS_BYTES (2 * MAX_TIMESTAMP_BYTES)

// A tree of up to 2^63 entries is no deeper.
#define MAX_PROOF_HASHES 63

typedef enum {
    BUNDLE_UNKNOWN,
    BUNDLE_V0_1,
    BUNDLE_V0_2,
    BUNDLE_V0_3
} BundleVersion;

static BundleVersion version_of(Str type) {
    if (!str_take_prefix(&type, STR("application/vnd.dev.sigstore.bundle")))
        return BUNDLE_UNKNOWN;
    if (str_is(type, "+json;version=0.1"))
        return BUNDLE_V0_1;
    if (str_is(type, "+json;version=0.2"))
        return BUNDLE_V0_2;
    return str_is(type, "+json;version=0.3") || str_is(type, ".v0.3+json") ? BUNDLE_V0_3
                                                                           : BUNDLE_UNKNOWN;
}

static void read_chain(FieldReader *reader, Value chain, Material *out) {
    out->issuers = fields_chain(reader, chain);
    out->certificate = sk_X509_value(out->issuers, 0);
    for (int i = 0; i < sk_X509_num(out->issuers); i++)
        if (X509_self_signed(sk_X509_value(out->issuers, i), 0) != 0)
            fields_fail(reader, "its chain includes a self-signed certificate");
}

static void read_signer(FieldReader *reader, Value parent, BundleVersion version, Material *out) {
    Value certificate = fields_object(reader, parent, "certificate");
    Value chain = fields_object(reader, parent, "x509CertificateChain");
    Value key = fields_object(reader, parent, "publicKey");
    if (value_exists(certificate) + value_exists(chain) + value_exists(key) != 1)
        fields_fail(reader, "verificationMaterial needs exactly one of certificate, "
                            "x509CertificateChain and publicKey");
    else if (value_exists(key))
        out->key_hint = fields_string(reader, key, "hint");
    else if (value_exists(chain) && version < BUNDLE_V0_3)
        read_chain(reader, chain, out);
    else if (value_exists(certificate) && version == BUNDLE_V0_3)
        out->certificate = fields_certificate(reader, certificate);
    else
        fields_fail(reader, "version 0.3 has certificate, and earlier ones x509CertificateChain");
}

static const InclusionProof *read_proof(FieldReader *reader, Value object) {
    InclusionProof *proof = ARENA_NEW(reader->arena, InclusionProof, 1);
    if (!proof) {
        reader->failed = true;
        return NULL;
    }
    proof->index = fields_count(reader, object, "logIndex");
    proof->tree_size = fields_count(reader, object, "treeSize");
    proof->root_hash = fields_required_bytes(reader, object, "rootHash");
    proof->checkpoint = fields_string(reader, object, "checkpoint.envelope");
    Value hashes = fields_list(reader, object, "hashes", MAX_PROOF_HASHES);
    for (size_t i = 0; i < value_item_count(hashes); i++) {
        Str hash = fields_decode(reader, value_str(hashes.items[i]), "an item of hashes");
        if (hash.len != sizeof(Sha256))
            fields_fail(reader, "an item of hashes is not a SHA-256 hash");
        reader->failed |= !VEC_PUSH(reader->arena, &proof->hashes, hash);
    }
    return proof;
}

static LogEntry read_entry(FieldReader *reader, Value object, BundleVersion version) {
    LogEntry entry = {.log_id = fields_required_bytes(reader, object, "logId.keyId")};
    entry.index = fields_count(reader, object, "logIndex");
    entry.integrated_time = material_read_integrated_time(reader, object);
    entry.kind = fields_string(reader, object, "kindVersion.kind");
    entry.version = fields_string(reader, object, "kindVersion.version");
    if (!entry.kind.len || !entry.version.len)
        fields_fail(reader, "a log entry has no kindVersion");
    entry.body = fields_required_bytes(reader, object, "canonicalizedBody");
    Value promise = fields_object(reader, object, "inclusionPromise");
    if (value_exists(promise))
        entry.promise = fields_required_bytes(reader, promise, "signedEntryTimestamp");
    Value proof = fields_object(reader, object, "inclusionProof");
    if (value_exists(proof))
        entry.proof = read_proof(reader, proof);
    if (version == BUNDLE_V0_1 && !entry.promise.len)
        fields_fail(reader, "a log entry has no inclusionPromise, which version 0.1 requires");
    if (version > BUNDLE_V0_1 && !(entry.proof && entry.proof->checkpoint.len))
        fields_fail(reader, "a log entry has no inclusionProof with a checkpoint");
    return entry;
}

static void read_timestamps(FieldReader *reader, Value parent, Material *out) {
    Value list =
        fields_list(reader, parent, "timestampVerificationData.rfc3161Timestamps", MAX_TIMESTAMPS);
    size_t bytes = 0;
    for (size_t i = 0; i < value_item_count(list); i++) {
        Str der = fields_required_bytes(reader, list.items[i], "signedTimestamp");
        bytes += der.len;
        reader->failed |= !VEC_PUSH(reader->arena, &out->timestamps, der);
    }
    if (bytes > MAX_ALL_TIMESTAMPS_BYTES)
        fields_fail(reader, "its timestamps take more than %zu bytes", MAX_ALL_TIMESTAMPS_BYTES);
}

static void read_message_signature(FieldReader *reader, Value object, Material *out) {
    out->signature = fields_required_bytes(reader, object, "signature");
    Value digest = fields_object(reader, object, "messageDigest");
    if (!value_exists(digest))
        return;
    out->stated_hash = hash_from_name(fields_string(reader, digest, "algorithm"));
    out->stated_digest = fields_required_bytes(reader, digest, "digest");
    if (out->stated_hash == HASH_NONE)
        fields_fail(reader, "messageDigest.algorithm is not one of SHA-2");
    else if (out->stated_digest.len != (size_t)EVP_MD_get_size(hash_method(out->stated_hash)))
        fields_fail(reader, "messageDigest.digest has the wrong length for its algorithm");
}

static void read_content(FieldReader *reader, Value bundle, Material *out) {
    Value message = fields_object(reader, bundle, "messageSignature");
    Value envelope = fields_object(reader, bundle, "dsseEnvelope");
    if (value_exists(message) == value_exists(envelope))
        fields_fail(reader, "it needs exactly one of messageSignature and dsseEnvelope");
    else if (value_exists(message))
        read_message_signature(reader, message, out);
    else
        material_read_envelope(reader, envelope, out);
}

bool material_from_bundle(Arena *arena, Str text, Material *out, Diag *diag) {
    *out = (Material){.format = SIGNATURE_BUNDLE, .content = text};
    FieldReader reader = {arena, diag, "the bundle"};
    Value bundle = fields_parse(&reader, text);
    Str type = fields_string(&reader, bundle, "mediaType");
    BundleVersion version = version_of(type);
    if (version == BUNDLE_UNKNOWN && !reader.failed)
        return diag_fail(
            diag, NO_SPAN,
            "the mediaType is \"%.*s\", expected a Sigstore bundle of version 0.1 to 0.3",
            STR_ARG(type));
    Value parent = fields_object(&reader, bundle, "verificationMaterial");
    read_content(&reader, bundle, out);
    read_signer(&reader, parent, version, out);
    read_timestamps(&reader, parent, out);
    Value entries = fields_list(&reader, parent, "tlogEntries", MAX_LOG_ENTRIES);
    for (size_t i = 0; i < value_item_count(entries); i++) {
        LogEntry entry = read_entry(&reader, entries.items[i], version);
        reader.failed |= !VEC_PUSH(arena, &out->entries, entry);
    }
    return !reader.failed;
}

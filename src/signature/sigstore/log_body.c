#include "signature/sigstore/log_body.h"

#include "signature/crypto/certificate.h"
#include "signature/crypto/key.h"

typedef struct {
    HashKind hash;
    Str digest;
} RecordedHash;

// What a body records. Each kind has only some of the hashes.
typedef struct {
    RecordedHash message, payload, envelope;
    Str signature;
    Str verifier; // the DER of a certificate or of a public key
    bool is_rekor_v2;
} Record;

static RecordedHash read_hex_hash(FieldReader *reader, Value spec, const char *path) {
    Value object = fields_object(reader, spec, path);
    return (RecordedHash){hash_from_name(fields_string(reader, object, "algorithm")),
                          hex_decode(reader->arena, fields_string(reader, object, "value"))};
}

static Str read_pem(FieldReader *reader, Value parent, const char *path) {
    Pem pem = {str_from(path), fields_required_bytes(reader, parent, path)};
    PemBlock block = {0};
    Diag why = {0};
    if (!reader->failed && !pem_read_block(reader->arena, pem, &block, &why))
        fields_fail(reader, "%s", why.message);
    return block.der;
}

static Value read_only_signature(FieldReader *reader, Value spec, const char *path) {
    return value_at(fields_list(reader, spec, path, 1), 0);
}

static void read_rekord(FieldReader *reader, Value spec, Record *out) {
    out->message = read_hex_hash(reader, spec, "data.hash");
    out->signature = fields_required_bytes(reader, spec, "signature.content");
    out->verifier = read_pem(reader, spec, "signature.publicKey.content");
}

static RecordedHash read_hash_v2(FieldReader *reader, Value spec, const char *path) {
    Value object = fields_object(reader, spec, path);
    HashKind hash = hash_from_name(fields_string(reader, object, "algorithm"));
    return (RecordedHash){hash, fields_required_bytes(reader, object, "digest")};
}

static void read_signature_v2(FieldReader *reader, Value signature, Record *out) {
    out->is_rekor_v2 = true;
    out->signature = fields_required_bytes(reader, signature, "content");
    out->verifier = fields_bytes(reader, signature, "verifier.x509Certificate.rawBytes");
    if (!out->verifier.len)
        out->verifier = fields_required_bytes(reader, signature, "verifier.publicKey.rawBytes");
}

static void read_rekord_v2(FieldReader *reader, Value spec, Record *out) {
    spec = fields_object(reader, spec, "hashedRekordV002");
    out->message = read_hash_v2(reader, spec, "data");
    read_signature_v2(reader, fields_object(reader, spec, "signature"), out);
}

// cosign 3.0 logs an envelope in Rekor v2 as this kind.
static void read_dsse_v2(FieldReader *reader, Value spec, Record *out) {
    spec = fields_object(reader, spec, "dsseV002");
    out->payload = read_hash_v2(reader, spec, "payloadHash");
    read_signature_v2(reader, read_only_signature(reader, spec, "signatures"), out);
}

static void read_dsse(FieldReader *reader, Value spec, Record *out) {
    out->payload = read_hex_hash(reader, spec, "payloadHash");
    out->envelope = read_hex_hash(reader, spec, "envelopeHash");
    Value signature = read_only_signature(reader, spec, "signatures");
    out->signature = fields_required_bytes(reader, signature, "signature");
    out->verifier = read_pem(reader, signature, "verifier");
}

static void read_intoto_v1(FieldReader *reader, Value spec, Record *out) {
    out->envelope = read_hex_hash(reader, spec, "content.hash");
    out->verifier = read_pem(reader, spec, "publicKey");
}

static void read_intoto_v2(FieldReader *reader, Value spec, Record *out) {
    out->payload = read_hex_hash(reader, spec, "content.payloadHash");
    out->envelope = read_hex_hash(reader, spec, "content.hash");
    Value signature = read_only_signature(reader, spec, "content.envelope.signatures");
    // This kind encodes the envelope's base64 a second time.
    out->signature = fields_decode(reader, fields_required_bytes(reader, signature, "sig"), "sig");
    out->verifier = read_pem(reader, signature, "publicKey");
}

// What ties an entry to the signed bytes.
typedef enum {
    BINDS_MESSAGE,       // the hash of a message that is not an envelope, and the signature
    BINDS_ANY_MESSAGE,   // likewise, or the hash of an envelope's encoding for signing
    BINDS_PAYLOAD,       // the hash of an envelope's payload, and the signature
    BINDS_ENVELOPE_BLOB, // only the hash of a legacy layer, which includes the signature
} Binding;

typedef struct {
    const char *kind, *version;
    void (*read)(FieldReader *reader, Value spec, Record *out);
    Binding binding;
} EntryKind;

static const EntryKind kinds[] = {
    {"hashedrekord", "0.0.1", read_rekord, BINDS_MESSAGE},
    {"hashedrekord", "0.0.2", read_rekord_v2, BINDS_ANY_MESSAGE},
    {"rekord", "0.0.1", read_rekord, BINDS_MESSAGE},
    {"dsse", "0.0.1", read_dsse, BINDS_PAYLOAD},
    {"dsse", "0.0.2", read_dsse_v2, BINDS_PAYLOAD},
    {"intoto", "0.0.1", read_intoto_v1, BINDS_ENVELOPE_BLOB},
    {"intoto", "0.0.2", read_intoto_v2, BINDS_PAYLOAD},
};

static bool can_record(Binding binding, const Material *material) {
    if (binding == BINDS_ENVELOPE_BLOB)
        return material->format == SIGNATURE_LEGACY_ATTESTATION;
    return binding == BINDS_ANY_MESSAGE || material->is_envelope == (binding == BINDS_PAYLOAD);
}

static const EntryKind *find_kind(FieldReader *reader, Value body, const LogEntry *entry,
                                  const Material *material) {
    Str kind = fields_string(reader, body, "kind");
    Str version = fields_string(reader, body, "apiVersion");
    if (entry->kind.len && !(str_eq(kind, entry->kind) && str_eq(version, entry->version)))
        fields_fail(reader, "its body is of the kind %.*s %.*s, but kindVersion says %.*s %.*s",
                    STR_ARG(kind), STR_ARG(version), STR_ARG(entry->kind), STR_ARG(entry->version));
    if (reader->failed)
        return NULL;
    const char *problem = "is unknown";
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!str_is(kind, kinds[i].kind) || !str_is(version, kinds[i].version))
            continue;
        if (can_record(kinds[i].binding, material))
            return &kinds[i];
        problem = "does not record this type of signature";
    }
    diag_set(reader->diag, NO_SPAN, "the log entry's kind, %.*s %.*s, %s", STR_ARG(kind),
             STR_ARG(version), problem);
    return NULL;
}

static bool is_hash_of(Arena *arena, RecordedHash recorded, Str content) {
    Message message = message_of(content);
    return message_has_digest(arena, &message, recorded.hash, recorded.digest);
}

static bool records_content(Arena *arena, const Record *record, Binding binding,
                            const LoggedSignature *logged) {
    const Material *material = logged->material;
    if (binding == BINDS_MESSAGE || binding == BINDS_ANY_MESSAGE)
        return message_has_digest(arena, logged->message, record->message.hash,
                                  record->message.digest);
    // A bundle does not keep the bytes of the envelope that was logged, but a legacy layer does.
    if (material->format == SIGNATURE_LEGACY_ATTESTATION &&
        !is_hash_of(arena, record->envelope, material->content))
        return false;
    return binding == BINDS_ENVELOPE_BLOB || is_hash_of(arena, record->payload, material->payload);
}

// A signer who has a key of their own may have logged a certificate for it.
static bool records_key(Arena *arena, Str der, const EVP_PKEY *key) {
    if (str_eq(der, key_der(arena, key)))
        return true;
    X509 *certificate = certificate_from_der(arena, der);
    const EVP_PKEY *recorded =
        certificate ? X509_get0_pubkey(certificate) : key_from_der(arena, der);
    return recorded && EVP_PKEY_eq(recorded, key) == 1;
}

static const char *find_mismatch(Arena *arena, const Record *record, Binding binding,
                                 const LoggedSignature *logged) {
    const Material *material = logged->material;
    if (!records_content(arena, record, binding, logged))
        return material->is_envelope ? "envelope" : "artifact";
    if (binding != BINDS_ENVELOPE_BLOB && !str_eq(record->signature, material->signature))
        return "signature";
    if (logged->key)
        return records_key(arena, record->verifier, logged->key) ? NULL : "key";
    return str_eq(record->verifier, certificate_der(arena, material->certificate)) ? NULL
                                                                                   : "certificate";
}

bool log_body_check(Arena *arena, const LogEntry *entry, const LoggedSignature *logged,
                    bool *is_rekor_v2, Diag *diag) {
    FieldReader reader = {arena, diag, "the log entry"};
    Value body = fields_parse(&reader, entry->body);
    const EntryKind *kind = find_kind(&reader, body, entry, logged->material);
    if (!kind)
        return false;
    Record record = {0};
    kind->read(&reader, fields_object(&reader, body, "spec"), &record);
    if (reader.failed)
        return false;
    *is_rekor_v2 = record.is_rekor_v2;
    const char *mismatch = find_mismatch(arena, &record, kind->binding, logged);
    return !mismatch || diag_fail(diag, NO_SPAN, "the log entry is for another %s", mismatch);
}

// signature/sigstore/legacy.c: reads a layer of cosign's legacy layout, whose annotations hold what
// a bundle of version 0.1 would.
#include "signature/crypto/certificate.h"
#include "signature/sigstore/material.h"

#define SIGNATURE_ANNOTATION "dev.cosignproject.cosign/signature"
#define CERTIFICATE_ANNOTATION "dev.sigstore.cosign/certificate"
#define CHAIN_ANNOTATION "dev.sigstore.cosign/chain"
#define ENTRY_ANNOTATION "dev.sigstore.cosign/bundle"
#define TIMESTAMP_ANNOTATION "dev.sigstore.cosign/rfc3161timestamp"

// Some releases of cosign write an empty annotation for a part that is absent.
static Str annotation(const Signature *layer, const char *name) {
    return value_str(value_field(layer->annotations, name));
}

static bool read_signature(Arena *arena, const Signature *layer, Material *out, Diag *diag) {
    FieldReader reader = {arena, diag, "the layer"};
    if (layer->format == SIGNATURE_LEGACY_ATTESTATION) {
        material_read_envelope(&reader, fields_parse(&reader, layer->content), out);
        return !reader.failed;
    }
    out->payload = layer->content;
    out->signature = fields_decode(&reader, annotation(layer, SIGNATURE_ANNOTATION),
                                   "the annotation " SIGNATURE_ANNOTATION);
    if (!out->signature.len)
        fields_fail(&reader, "it has no annotation " SIGNATURE_ANNOTATION);
    return !reader.failed;
}

static bool read_certificates(Arena *arena, const Signature *layer, Material *out, Diag *diag) {
    Pem own = {STR("the annotation " CERTIFICATE_ANNOTATION),
               annotation(layer, CERTIFICATE_ANNOTATION)};
    Pem chain = {STR("the annotation " CHAIN_ANNOTATION), annotation(layer, CHAIN_ANNOTATION)};
    if (!own.text.len)
        return true;
    CertStack *only;
    if (!certificates_from_pem(arena, own, 1, &only, diag))
        return false;
    out->certificate = sk_X509_value(only, 0);
    return !chain.text.len ||
           certificates_from_pem(arena, chain, MAX_CHAIN_LENGTH, &out->issuers, diag);
}

static bool read_entry(Arena *arena, Str text, Material *out, Diag *diag) {
    FieldReader reader = {arena, diag, "the annotation " ENTRY_ANNOTATION};
    Value object = fields_parse(&reader, text);
    LogEntry entry = {.promise = fields_required_bytes(&reader, object, "SignedEntryTimestamp")};
    Value promised = fields_object(&reader, object, "Payload");
    entry.body = fields_required_bytes(&reader, promised, "body");
    entry.index = fields_count(&reader, promised, "logIndex");
    entry.integrated_time = material_read_integrated_time(&reader, promised);
    entry.log_id = hex_decode(arena, fields_string(&reader, promised, "logID"));
    if (!entry.log_id.len)
        fields_fail(&reader, "logID is not hex");
    return !reader.failed && VEC_PUSH(arena, &out->entries, entry);
}

static bool read_timestamp(Arena *arena, Str text, Material *out, Diag *diag) {
    FieldReader reader = {arena, diag, "the annotation " TIMESTAMP_ANNOTATION};
    Str der = fields_required_bytes(&reader, fields_parse(&reader, text), "SignedRFC3161Timestamp");
    return !reader.failed && VEC_PUSH(arena, &out->timestamps, der);
}

bool material_from_layer(Arena *arena, const Signature *layer, Material *out, Diag *diag) {
    *out = (Material){.format = layer->format, .content = layer->content};
    Str entry = annotation(layer, ENTRY_ANNOTATION);
    Str timestamp = annotation(layer, TIMESTAMP_ANNOTATION);
    return read_signature(arena, layer, out, diag) && read_certificates(arena, layer, out, diag) &&
           (!entry.len || read_entry(arena, entry, out, diag)) &&
           (!timestamp.len || read_timestamp(arena, timestamp, out, diag));
}

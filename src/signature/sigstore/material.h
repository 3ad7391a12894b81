// signature/sigstore/material.h: the parts of one Sigstore signature, from a bundle or from a layer
// of cosign's legacy layout. Reading checks only their shape, so none of them can be trusted yet.
#pragma once

#include "signature/crypto/message.h"
#include "signature/sigstore/fields.h"
#include "signature/verify.h"

typedef struct {
    int64_t index, tree_size; // a sharded log counts these within the shard
    Str root_hash;
    StrVec hashes;
    Str checkpoint; // may be empty in a bundle of version 0.1
} InclusionProof;

// An entry has a promise, or a proof with a checkpoint, or both.
typedef struct {
    Str log_id;
    int64_t index, integrated_time;
    Str kind, version; // empty in the legacy layout, where only the body says
    Str body;
    Str promise;                 // the signed entry timestamp; may be empty
    const InclusionProof *proof; // may be NULL
} LogEntry;

typedef struct {
    SignatureFormat format;
    Str content; // as in Signature

    X509 *certificate;  // may be NULL
    CertStack *issuers; // may be NULL, and may include `certificate`
    Str key_hint;

    Str signature;
    bool is_envelope;
    Str payload_type; // of an envelope
    Str payload;      // of an envelope, or of a legacy signature

    // What a bundle says that its message's digest is. May be HASH_NONE.
    HashKind stated_hash;
    Str stated_digest;

    VEC(LogEntry) entries;
    StrVec timestamps;
} Material;

// *out lives in the arena, and may point into the signature.
MUST_USE bool material_from_bundle(Arena *arena, Str bundle, Material *out, Diag *diag);
MUST_USE bool material_from_layer(Arena *arena, const Signature *layer, Material *out, Diag *diag);

// For those two: reads a DSSE envelope, and the time of a log entry.
void material_read_envelope(FieldReader *reader, Value envelope, Material *out);
int64_t material_read_integrated_time(FieldReader *reader, Value entry);

// The bytes that an envelope's signature covers: DSSE's pre-authentication encoding.
Str material_envelope_message(Arena *arena, const Material *material);

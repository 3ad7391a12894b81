// oci/manifest.h: reading manifests, indexes and their descriptors. Pure. Results point into the
// text that they were read from, and no failure has a span.
#pragma once

#include "signature/verify.h"

#define MANIFEST_OCI_INDEX "application/vnd.oci.image.index.v1+json"

// Its `urls` are never followed, so they are not read.
typedef struct {
    Str media_type, digest;
    size_t size;
    Value annotations;
} Descriptor;

typedef struct {
    Value document;
    Str media_type;
    bool is_index;
    // The descriptors of an index's manifests, or of a manifest's layers. They have not been
    // checked, so that a bad one need not spoil the others.
    Value entries;
    Str artifact_type; // the config's media type, if it has none
    Str subject;       // the digest that it refers to; may be empty
} Manifest;

// Whether this is a manifest or an index, of OCI or of Docker's schema 2.
bool manifest_is_media_type(Str media_type);

// `content_type` is the reply's, without parameters.
MUST_USE bool manifest_parse(Arena *arena, Str content_type, Str body, Manifest *out, Diag *diag);

MUST_USE bool descriptor_read(Arena *arena, Value entry, Descriptor *out, Diag *diag);

// Finds the index's entry for linux/amd64, which is the one that Kyverno describes.
MUST_USE bool manifest_default_platform(Arena *arena, const Manifest *index, Descriptor *out,
                                        Diag *diag);

// False if a layer of this media type holds no signature.
MUST_USE bool layer_signature_format(Str media_type, SignatureFormat *out);

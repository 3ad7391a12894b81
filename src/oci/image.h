// oci/image.h: fetching what a registry holds about one image: its digest, its metadata, or its
// signatures in every layout. Independent requests go side by side, and no image layer is fetched.
// The limits are in oci/image/limits.h. Threads and callbacks are as in oci/client.h.
#pragma once

#include "k8s/image.h"
#include "oci/client.h"

typedef struct ImageFetch ImageFetch;

typedef struct {
    ImageQuestionType type;
    Repository repository;
    Str name; // a tag or a digest for IMAGE_DIGEST, and a digest for the other types
    // For IMAGE_DIGEST: fetch the manifest at once, and do not first ask with a HEAD whether the
    // tag is unchanged.
    bool hashes_manifest;

    // For signatures and attestations.
    bool is_notation;
    Repository signature_repository; // may be a copy of `repository`
    Str tag_prefix, artifact_type;
    bool is_known_to_exist; // saves a request, if there is no signature
} ImageFetchRequest;

typedef struct {
    Signature signature;
    SignedSubject subject; // the image, or else the referrer that Notation has signed
    Str attested;          // that referrer's layer; empty for any other signature
} FoundSignature;

typedef struct {
    // REGISTRY_NOT_FOUND means that there is no such image. An image with no signature, or with
    // some that could not be fetched, is REGISTRY_OK.
    RegistryOutcome outcome;
    Diag diag; // unless the outcome is REGISTRY_OK

    Str digest;
    Value index, manifest, config; // for IMAGE_METADATA; `index` may be absent
    VEC(FoundSignature) signatures;
    Str unfetched;             // as in ImageAnswer
    bool has_unusable_content; // likewise
} FetchedImage;

// What `request` points at must outlive the fetch. *out, which lives in `arena`, is complete when
// `done` runs, and the fetch must then no longer be used. NULL if memory has run out.
MUST_USE ImageFetch *image_fetch(RegistryClient *client, const ImageFetchRequest *request,
                                 Arena *arena, FetchedImage *out, void (*done)(void *data),
                                 void *data);

// `done` does not run afterwards. NULL is allowed.
void image_fetch_cancel(ImageFetch *fetch);

// Verifies each signature, on any thread, and appends the results to *out. They live in `arena`,
// and may point into `image`. A signature that needs more memory than the arena has left is
// skipped, and *unfetched then says so, unless it has a reason already. False if the arena is full.
MUST_USE bool fetched_image_verify(Arena *arena, const FetchedImage *image, const Signer *signer,
                                   int64_t now, SignatureCheckVec *out, Str *unfetched);

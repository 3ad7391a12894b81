// facts/images/query.h: a question with its credentials worked out, and its keys in the cache.
//
// A key is a hash of all that decides an answer: the settings, the repository, the credentials,
// where signatures are looked for, and the signer. So nobody reads through another's credentials.
#pragma once

#include "oci/image.h"
#include "oci/settings.h"

#include <stdatomic.h>

// One version of the settings, which lasts while a review or a fetch uses it.
typedef struct {
    atomic_size_t references;
    Arena arena;
    ImageSettings settings;
    Sha256 digest; // of the settings, but for their credentials and proxies
} SharedImageSettings;

// Copies all but the credentials and the proxies. NULL if memory has run out.
MUST_USE SharedImageSettings *shared_image_settings_new(const ImageSettings *settings);

// These two are safe on any thread. The second allows NULL.
SharedImageSettings *shared_image_settings_retain(SharedImageSettings *shared);
void shared_image_settings_release(SharedImageSettings *shared);

// A question about an image, or for a pull Secret.
typedef struct {
    SharedImageSettings *settings; // borrowed
    PullSecretRef secret;          // has no name unless a Secret is wanted
    ImageFetchRequest request;
    bool needs_digest;        // the request's name is a tag, which has to be resolved first
    const SignerSpec *signer; // NULL unless signatures are to be verified

    // image_query_seal sets these.
    Sha256 repository_hash, request_hash, signer_hash;
} ImageQuery;

// Call it once the other members are set. False if the arena is full.
MUST_USE bool image_query_seal(Arena *scratch, ImageQuery *query);

// *out points at nothing outside `arena` but the settings. False if the arena is full.
MUST_USE bool image_query_copy(Arena *arena, const ImageQuery *query, ImageQuery *out);

// The two steps of a query that `needs_digest`.
ImageQuery image_query_for_tag(const ImageQuery *query);
ImageQuery image_query_for_digest(const ImageQuery *query, Str digest);

// The query for what has to be fetched: for signatures, that is the same for every signer.
ImageQuery image_query_for_fetch(const ImageQuery *query);

// A query that `needs_digest` has a key too, but nothing is ever cached under that.
Sha256 image_query_key(const ImageQuery *query);

// The registry that has to answer. Empty for a Secret.
Str image_query_host(const ImageQuery *query);

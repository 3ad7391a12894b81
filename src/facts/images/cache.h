// facts/images/cache.h: what is known about images, and for how long each kind of fact is believed.
//
// The cache reads no clock and takes no lock: its owner passes the time, and holds a lock.
#pragma once

#include "base/linked_list.h"
#include "k8s/view.h"
#include "oci/image.h"

#include <stdatomic.h>

// The kinds of result, which differ in how long they stay true.
typedef enum {
    IMAGE_KEEP_FAILURE, // could not tell
    IMAGE_KEEP_ABSENCE, // no such image, or no signature at all
    IMAGE_KEEP_TAG,
    IMAGE_KEEP_SIGNATURES, // an image's signatures, or what came of verifying them
    IMAGE_KEEP_SECRET,
    IMAGE_KEEP_CONTENT, // named by its digest, so it cannot change
    IMAGE_KEEP_COUNT,
} ImageKeep;

// The outcome of one fetch or verification. It is immutable once it is shared.
typedef struct {
    atomic_size_t references;
    atomic_size_t answered_asks; // those of reviews that have not ended
    Arena arena;
    ImageKeep keep;
    Fact fact;
    bool is_overload;    // the failure only means that too many fetches were waiting
    uint64_t fetched_at; // when the registry or the API server answered
    uint64_t extra_ms;   // is added to the lifetime of a failure
    int64_t valid_until; // as in SignatureCheck

    Str digest;                        // of a tag
    const FetchedImage *image;         // metadata or signatures
    SignatureCheckVec checks;          // of those signatures, for one signer
    Str unfetched;                     // as in ImageAnswer
    bool has_unusable_content;         // likewise
    RegistryCredentialVec credentials; // of a Secret
} ImageResult;

// The result has one reference. NULL if memory has run out.
MUST_USE ImageResult *image_result_new(ImageKeep keep, uint64_t fetched_at, size_t memory_limit);

// A result that has only a state and an error, which is copied. It is never NULL: if memory has run
// out, it is a failure that says so, which is shared already.
ImageResult *image_result_of_error(ImageKeep keep, uint64_t fetched_at, Fact fact);

// Whether the caller, who has just made the result, may still change it.
static inline bool image_result_is_unshared(const ImageResult *result) {
    return atomic_load(&result->references) == 1;
}

// These three are safe on any thread, and allow NULL.
size_t image_result_size(const ImageResult *result);
ImageResult *image_result_retain(ImageResult *result);
void image_result_release(ImageResult *result);

// In each member, 0 means never.
typedef struct {
    uint64_t max_ms;     // the result ends at this age
    uint64_t idle_ms;    // or when it has not been used for this long
    uint64_t refresh_ms; // from this age on, a use has it fetched again in the background
    uint64_t recent_ms;  // from this age on, no policy may fail on it: see ImageHit.is_old
} ImageLifetime;

typedef struct {
    ImageLifetime of[IMAGE_KEEP_COUNT];
    uint64_t held_ms; // see image_cache_hold
    bool holds_failures;
} ImageLifetimes;

typedef struct {
    uint64_t millis; // monotonic
    int64_t unix_seconds;
} ImageTime;

typedef struct ImageEntry ImageEntry;

// Set the first three members, and zero the rest. It allocates nothing until a result is stored.
typedef struct {
    const ImageLifetimes *lifetimes;
    size_t max_bytes, max_entries;

    size_t bytes, entry_count;
    ImageEntry **buckets;
    ListLink by_use; // the least recently used entry comes first
} ImageCache;

void image_cache_free(ImageCache *cache);

// Takes a reference of its own. A failure does not replace an answer that is still valid, and nor
// does a part of an image's signatures replace all of them. Those are kept beside the answer, for
// whoever cannot use an old one.
void image_cache_store(ImageCache *cache, const Sha256 *key, ImageResult *result, ImageTime now);

// Keeps a result that a review did not get to use, for `held_ms` after it was fetched, so that the
// review's retry finds it. Its normal lifetime begins when a review next uses it.
void image_cache_hold(ImageCache *cache, const Sha256 *key, ImageResult *result, ImageTime now);

typedef struct {
    bool needs_recent; // an old answer will not do
    bool is_use;       // a review is asking, and not the resolver on behalf of one
} ImageLookup;

typedef struct {
    ImageResult *result; // NULL, or a reference that the caller must release
    bool is_old;         // it is valid, but something newer may well have been pushed
    bool was_held;
    bool needs_refresh; // only one caller in a few seconds is told so
} ImageHit;

ImageHit image_cache_find(ImageCache *cache, const Sha256 *key, ImageLookup lookup, ImageTime now);

// Counts as a use of the answer with this key, if that is still `result`.
void image_cache_touch(ImageCache *cache, const Sha256 *key, const ImageResult *result,
                       ImageTime now);

// Frees what can no longer be found.
void image_cache_expire(ImageCache *cache, ImageTime now);

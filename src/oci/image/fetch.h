// oci/image/fetch.h: what the parts of a fetch share. Private to oci/image.
#pragma once

#include "oci/image.h"
#include "oci/image/queue.h"

typedef struct SignatureSearch SignatureSearch;

struct ImageFetch {
    const ImageFetchRequest *request;
    Arena *arena; // the caller's, which holds only the result
    FetchedImage *out;
    void (*done)(void *data);
    void *data;

    Arena records; // freed with the fetch
    ImageQueue queue;
    size_t nested_indexes;
    SignatureSearch *search; // NULL unless signatures are wanted
};

// Makes a failed reply the outcome of the whole fetch. True if the reply is good.
MUST_USE bool image_fetch_require(ImageFetch *fetch, const RegistryReply *reply);

// Likewise, for the image's own manifest, which is parsed in `arena`.
MUST_USE bool image_fetch_require_manifest(ImageFetch *fetch, const RegistryReply *reply,
                                           Arena *arena, Manifest *out);

// Asks for the image's own manifest, or for only its headers.
void image_fetch_own_manifest(ImageFetch *fetch, RegistryEndpoint endpoint,
                              ImageReplyHandler *handler);

// These record why some signatures may be missing from the result: content that cannot be used, or
// a request that has failed. The first reason is kept.
void image_fetch_note_unfetched(ImageFetch *fetch, const char *format, ...) PRINTF_LIKE(2, 3);
void image_fetch_note_failure(ImageFetch *fetch, const RegistryReply *reply);

// These add the first requests for each type of question.
void image_digest_begin(ImageFetch *fetch);
void image_metadata_begin(ImageFetch *fetch);
void image_signatures_begin(ImageFetch *fetch);

// Puts the signatures in the result once all replies have come. It may add a last request.
void image_signatures_end(ImageFetch *fetch);

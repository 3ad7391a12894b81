// oci/image/referrers.h: fetches the manifests that refer to a digest, through the referrers API or
// else the tag that stands in for it. Private to oci/image.
#pragma once

#include "oci/image/fetch.h"

typedef struct {
    const Repository *repository;
    Manifest manifest; // never an index; it lives in the handler's `scratch`
    Str digest, body;
    size_t position; // in the list, where signers add to the end
} Referrer;

typedef struct {
    const Repository *repository;
    Str digest;
    // Whether an artifactType in the list is a wanted one. This only saves requests: a list can be
    // wrong, so `on_referrer` must look at the manifest itself.
    bool (*wants)(const ImageFetch *fetch, Str artifact_type);
    void (*on_referrer)(void *data, const Referrer *referrer, Arena *scratch);
    void *data;
} ReferrerQuery;

// What `query` points at must outlive the fetch. Failures are noted as unfetched.
void referrers_fetch(ImageFetch *fetch, const ReferrerQuery *query);

// PREFIXsha256-HEXSUFFIX
Str referrers_tag(Arena *arena, Str prefix, Str digest, const char *suffix);

// controller/certs/ca_bundle.h: the CAs in a webhook configuration's `caBundle`, and their ages.
//
// The API server and each replica learn of a new CA at different moments. So a CA is published for
// a while before any certificate that it has signed is served, and it stays published for a while
// after it has left the Secret. The times are stored in the registration state, so that all
// replicas agree on them. Pure; times are seconds since 1970.
#pragma once

#include "base/str.h"
#include "base/vec.h"

typedef struct {
    Str fingerprint;
    int64_t since;      // when usher first published it; 0 if that is unknown
    int64_t retired_at; // when it left the Secret; 0 if it has not
    Str pem;            // set only by ca_bundle_next
} PublishedCa;

typedef VEC(PublishedCa) PublishedCaVec;

typedef struct {
    Str pem;
    PublishedCaVec cas; // lacks any CA that another writer has put into `pem`
} CaBundle;

// Whether `chain` is signed by a CA that has been in the bundle since `since` or earlier.
// With INT64_MAX, any CA in the bundle will do.
bool ca_bundle_verifies(Arena *arena, const CaBundle *bundle, Str chain, int64_t since);

// The bundle to publish next. It has the CAs of the PEM text `required`, and those that stopped
// being required less than `overlap` ago. Lowers *wake_at to when the first of the latter must go.
CaBundle ca_bundle_next(Arena *arena, const CaBundle *old, Str required, int64_t now,
                        int64_t overlap, int64_t *wake_at);

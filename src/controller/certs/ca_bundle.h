// controller/certs/ca_bundle.h: which CAs the webhook configurations publish, and since when.
//
// The API server and each replica learn of a new CA at different moments. So a CA is published for
// a while before any certificate of it is served, and stays for a while after it has left the
// Secret. The times are kept in the record, as {FINGERPRINT: {"since": T, "retired": T}}, so all
// replicas agree on them. Pure; times are seconds since 1970.
#pragma once

#include "controller/registration/state.h"

// Of one configuration.
typedef struct {
    bool has_entries;
    Str bundle; // PEM
    Value authorities;
} Published;

// Both configurations.
typedef struct {
    Published each[2];
} Trust;

Published trust_read(Arena *arena, Value configuration, const Record *record);

// Whether every configuration that has entries verifies `chain`, by a CA that it has had since
// `since` or longer. With INT64_MAX, any of its CAs will do.
bool trust_accepts(Arena *arena, const Trust *trust, Str chain, int64_t since);

// What to publish next: the CAs of `needed`, and those that left it less than `overlap` ago. Lowers
// *wake_at to when the first of those is to go.
Published trust_next(Arena *arena, const Published *old, Str needed, int64_t now, int64_t overlap,
                     int64_t *wake_at);

// audit/listing.h: goes through the objects of one resource, holding one page at a time. However
// slowly the caller goes, each object comes once.
#pragma once

#include "kube/session.h"

// Set `session` and the pager's first members, zero the rest, and call audit_listing_free.
typedef struct {
    KubeSession *session;
    KubePager pager;

    size_t given;
    Arena arena;
    Value page;
    size_t next;
    Buf last_key; // of the last object given
    bool is_catching_up;
    unsigned restarts; // since an object was last given
} AuditListing;

// *out is absent after the last, and lasts until the next call.
MUST_USE bool audit_listing_next(AuditListing *listing, Value *out, Diag *diag);

// How many objects there are in all, as far as is known yet.
size_t audit_listing_total(const AuditListing *listing);

void audit_listing_free(AuditListing *listing);

#include "audit/listing.h"

#include "audit/cluster.h"

// A page that is larger is asked for again in parts. One object has at most about 3 MiB.
#define MAX_PAGE_BYTES (32 * MIB)
#define PAGE_MEMORY_LIMIT (1024 * MIB)
#define MAX_RESTARTS 3

// Lists come in the order of these keys.
static void write_key(Buf *out, Value object) {
    buf_clear(out);
    buf_printf(out, "%.*s/%.*s", STR_ARG(value_text(object, "metadata.namespace")),
               STR_ARG(value_text(object, "metadata.name")));
}

static bool fetch_page(AuditListing *listing, Diag *diag) {
    KubePager *pager = &listing->pager;
    arena_free(&listing->arena);
    listing->arena = arena_make(PAGE_MEMORY_LIMIT);
    listing->page = NO_VALUE;
    listing->next = 0;
    KubeRequest request = kube_pager_request(&listing->arena, pager);
    request.reply_limit = pager->page_size > 1 ? MAX_PAGE_BYTES : 0;
    KubeReply reply;
    kube_session_send(listing->session, &listing->arena, &request, &reply);
    if (reply.too_large && pager->page_size > 1) {
        pager->page_size = size_max(pager->page_size / 4, 1);
        return true;
    }
    pager->may_span_snapshots = true;
    if (kube_pager_take(&listing->arena, pager, &reply, &listing->page, diag))
        return true;
    // Not every server offers a token to go on with when the old one has expired.
    if (pager->expired && listing->restarts++ < MAX_RESTARTS) {
        kube_pager_free(pager);
        listing->is_catching_up = listing->given > 0;
        return true;
    }
    if (!reply.ok)
        *diag = audit_explain(&reply, "list", pager->target);
    return false;
}

static bool was_given(AuditListing *listing, Value object) {
    if (listing->is_catching_up) {
        Buf key = buf_in(&listing->arena);
        write_key(&key, object);
        listing->is_catching_up = str_compare(buf_str(&key), buf_str(&listing->last_key)) <= 0;
    }
    return listing->is_catching_up;
}

bool audit_listing_next(AuditListing *listing, Value *out, Diag *diag) {
    for (;;) {
        *out = value_at(listing->page, listing->next++);
        if (value_exists(*out) && !was_given(listing, *out))
            break;
        if (!value_exists(*out) && listing->pager.finished)
            return true;
        if (!value_exists(*out) && !fetch_page(listing, diag))
            return false;
    }
    listing->given++;
    listing->restarts = 0;
    write_key(&listing->last_key, *out);
    return !listing->last_key.failed || diag_no_memory(diag);
}

size_t audit_listing_total(const AuditListing *listing) {
    size_t in_page = value_item_count(listing->page);
    return listing->given + in_page - size_min(listing->next, in_page) +
           (size_t)listing->pager.remaining;
}

void audit_listing_free(AuditListing *listing) {
    kube_pager_free(&listing->pager);
    arena_free(&listing->arena);
    buf_free(&listing->last_key);
}

// kube/page_sizer.h: chooses how many objects kube/list_pager.h asks for in each page.
//
// The API server limits a page by its count of objects and never by its bytes, and anybody who may
// create objects decides how large they are. So the size shrinks when a page fails, and grows back
// when pages are light again. This module does no I/O and reads no clock.
#pragma once

#include "base/util.h"

// The size shrinks and grows by this factor.
#define KUBE_PAGE_FACTOR 4

// Start from {0}. What it has learned carries over from one list to the next.
typedef struct {
    size_t size;       // of the next page
    unsigned failures; // since the last page that arrived

    // Private.
    size_t most;             // the size never grows past this
    size_t ceiling;          // a step below the size that last failed; 0 if none has
    size_t suspect;          // the size that failed, while one object is requested in its place
    size_t heaviest;         // the bytes of the largest page since the last failure
    unsigned pages;          // that have arrived since the last failure
    unsigned required_pages; // how many pages must arrive before the size may pass the ceiling
    unsigned expansions;     // how often `most` has been multiplied
} KubePageSizer;

// Begins a list whose pages should have `wanted` objects.
void kube_page_sizer_start(KubePageSizer *sizer, size_t wanted);

// Notes a page that arrived. `has_room` says that a page KUBE_PAGE_FACTOR times as large would have
// been within the limits on bytes, memory and time.
void kube_page_sizer_arrived(KubePageSizer *sizer, size_t bytes, bool has_room);

// Notes a page that was certainly too large. Returns false if there is no smaller size to try.
MUST_USE bool kube_page_sizer_too_large(KubePageSizer *sizer);

// Notes a failure that a large page can cause, but an outage too, such as a timeout. The next page
// has one object, which tells the two apart in one request. Returns false if this was that page.
MUST_USE bool kube_page_sizer_failed(KubePageSizer *sizer);

// Whether the next page is the one object that follows such a failure.
static inline bool kube_page_sizer_is_probing(const KubePageSizer *sizer) {
    return sizer->suspect > 0;
}

// Notes that the list took longer than the server keeps a snapshot, so the next needs fewer pages.
void kube_page_sizer_too_slow(KubePageSizer *sizer);

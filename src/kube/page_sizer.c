#include "kube/page_sizer.h"

#define MAX_REQUIRED_PAGES 256
#define MAX_EXPANSIONS 3

void kube_page_sizer_start(KubePageSizer *sizer, size_t wanted) {
    for (unsigned i = 0; i < sizer->expansions; i++)
        wanted *= KUBE_PAGE_FACTOR;
    *sizer = (KubePageSizer){.size = sizer->ceiling ? size_min(sizer->ceiling, wanted) : wanted,
                             .most = wanted,
                             .ceiling = sizer->ceiling,
                             .required_pages = sizer->required_pages ? sizer->required_pages : 1,
                             .expansions = sizer->expansions};
}

// A proxy may refuse a size every time, and each refusal may cost a whole timeout. So every failure
// lengthens the wait before the next attempt to pass the ceiling.
static void lower_ceiling(KubePageSizer *sizer, size_t failed_size) {
    sizer->ceiling = size_max(failed_size / KUBE_PAGE_FACTOR, 1);
    sizer->required_pages =
        (unsigned)size_min((size_t)sizer->required_pages * KUBE_PAGE_FACTOR, MAX_REQUIRED_PAGES);
    sizer->heaviest = sizer->pages = 0;
}

void kube_page_sizer_arrived(KubePageSizer *sizer, size_t bytes, bool has_room) {
    if (sizer->suspect)
        lower_ceiling(sizer, sizer->suspect);
    sizer->suspect = sizer->failures = 0;
    sizer->heaviest = size_max(sizer->heaviest, bytes);
    sizer->pages++;
    if (sizer->size == sizer->most)
        sizer->required_pages = 1;
    if (!has_room)
        return;
    // Pages that have become much lighter show that the large objects are past.
    bool may_pass =
        sizer->pages >= sizer->required_pages || bytes * KUBE_PAGE_FACTOR <= sizer->heaviest;
    size_t larger = size_min(sizer->size * KUBE_PAGE_FACTOR, sizer->most);
    if (sizer->size < sizer->ceiling)
        sizer->size = size_min(larger, sizer->ceiling);
    else if (may_pass)
        sizer->size = larger;
}

bool kube_page_sizer_too_large(KubePageSizer *sizer) {
    if (sizer->size == 1)
        return false;
    lower_ceiling(sizer, sizer->size);
    sizer->size = sizer->ceiling;
    sizer->failures++;
    return true;
}

bool kube_page_sizer_failed(KubePageSizer *sizer) {
    if (sizer->size == 1)
        return false;
    sizer->suspect = sizer->size;
    sizer->size = 1;
    sizer->failures++;
    return true;
}

void kube_page_sizer_too_slow(KubePageSizer *sizer) {
    sizer->ceiling *= KUBE_PAGE_FACTOR;
    if (sizer->ceiling >= sizer->most)
        sizer->ceiling = 0;
    if (sizer->expansions < MAX_EXPANSIONS)
        sizer->expansions++;
}

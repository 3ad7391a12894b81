// Fetches the objects that have to be evaluated again, each time with the smallest list that suits:
// one object, one namespace or the whole kind.
//
// Only the watch says which objects exist, and in which version. A fetched object counts only if it
// has that very version, so a fetch can never undo what the watch has delivered.
#include "controller/reports/internal.h"

// One request costs about as much as listing this many more objects.
#define OBJECTS_PER_REQUEST 16

// Whether the oldest outdated entries are many, and all in one namespace.
static bool starts_with_one_namespace(const ScanCacheKind *objects) {
    if (objects->counts[SCAN_CACHE_OUTDATED] < OBJECTS_PER_REQUEST)
        return false;
    const ScanCacheEntry *first = scan_cache_first(objects, SCAN_CACHE_OUTDATED), *entry = first;
    for (size_t i = 1; i < OBJECTS_PER_REQUEST && entry->space == first->space; i++)
        entry = SCAN_CACHE_ENTRY(entry->in_kind.next, in_kind);
    return entry->space == first->space;
}

static void take_namespace(ScanCacheKind *objects, ScanCacheNamespace *space) {
    for (ListLink *link = space->entries.next; link != &space->entries; link = link->next) {
        ScanCacheEntry *entry = SCAN_CACHE_ENTRY(link, in_namespace);
        if (entry->kind == objects && entry->state == SCAN_CACHE_OUTDATED)
            scan_cache_set_state(entry, SCAN_CACHE_FETCHING);
    }
}

static void start_fetch(Reports *reports, AuditedKind *kind) {
    Arena *arena = &reports->pager_arena;
    *arena = arena_make(MIB);
    ScanCacheKind *objects = &kind->objects;
    ScanCacheEntry *first = scan_cache_first(objects, SCAN_CACHE_OUTDATED);
    size_t outdated = objects->counts[SCAN_CACHE_OUTDATED];
    Str namespace_name = str_copy(arena, first->space->name), field_selector = STR("");
    bool is_one_namespace = starts_with_one_namespace(objects);
    // Lists of namespaces hold little but outdated objects, so they are worth it for more of them.
    size_t worth = is_one_namespace ? 2 : OBJECTS_PER_REQUEST;
    if (outdated >= OBJECTS_PER_REQUEST && outdated * worth >= scan_cache_count(objects)) {
        namespace_name = STR("");
        scan_cache_move_all(objects, SCAN_CACHE_OUTDATED, SCAN_CACHE_FETCHING);
    } else if (is_one_namespace) {
        take_namespace(objects, first->space);
    } else {
        field_selector = kube_name_selector(arena, first->name);
        scan_cache_set_state(first, SCAN_CACHE_FETCHING);
    }
    reports->fetching = kind;
    reports->pager = (KubeListPager){
        .options = {.target = kube_target_of_kind(&kind->info, namespace_name, STR("")),
                    .label_selector =
                        str_copy(arena, kube_informer_options(kind->informer)->label_selector),
                    .field_selector = field_selector,
                    .page_size = REPORTS_PAGE_SIZE,
                    .transform = kube_without_managed_fields}};
}

static void finish_fetch(Reports *reports, ScanCacheState unfetched) {
    if (!reports->fetching)
        return;
    scan_cache_move_all(&reports->fetching->objects, SCAN_CACHE_FETCHING, unfetched);
    reports->fetching = NULL;
    kube_list_pager_reset(&reports->pager);
    arena_free(&reports->pager_arena);
}

void reports_end_fetch(Reports *reports) {
    finish_fetch(reports, SCAN_CACHE_OUTDATED);
}

// A list of the informer that is under way delivers the outdated objects anyway.
static AuditedKind *next_outdated_kind(const Reports *reports) {
    FOR_EACH_KIND(reports, kind) {
        if (kind->has_listed && !kind->is_listing && kind->objects.counts[SCAN_CACHE_OUTDATED] > 0)
            return kind;
    }
    return NULL;
}

bool reports_fetch_page(Reports *reports) {
    if (reports->fetching && reports->fetching->is_listing)
        reports_end_fetch(reports);
    AuditedKind *kind = reports->fetching ? reports->fetching : next_outdated_kind(reports);
    if (!kind)
        return false;
    if (!reports->fetching)
        start_fetch(reports, kind);
    Value page;
    Diag diag = {0};
    bool has_page = kube_session_next_page(background_session(reports->background), &reports->pager,
                                           &page, &diag);
    buf_clear(&kind->fetch_error);
    if (!has_page) {
        diag_render_brief(&kind->fetch_error, &diag);
        scan_cache_move_all(&kind->objects, SCAN_CACHE_OUTDATED, SCAN_CACHE_MISSED);
    }
    for (size_t i = 0; has_page && i < value_item_count(page); i++) {
        ScanCacheEntry *entry =
            scan_cache_find(&reports->cache, &kind->objects, object_namespace(page.items[i]),
                            object_name(page.items[i]));
        if (entry && entry->state != SCAN_CACHE_CURRENT && entry->state != SCAN_CACHE_HELD &&
            scan_cache_has_version(entry, page.items[i])) {
            scan_cache_set_state(entry, SCAN_CACHE_CURRENT);
            reports_evaluate(reports, kind, page.items[i]);
        }
    }
    if (!has_page || reports->pager.finished || kind->objects.counts[SCAN_CACHE_FETCHING] == 0)
        finish_fetch(reports, SCAN_CACHE_MISSED);
    return true;
}

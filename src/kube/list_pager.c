#include "kube/list_pager.h"

#include "data/build.h"
#include "k8s/object.h"

// The API server's own limit for a request. A page may be tens of megabytes.
#define PAGE_TIMEOUT_MS 60000
// A server that has not sent one object in this time has not failed because of a page's size.
#define ONE_OBJECT_TIMEOUT_MS 10000
// One object is at most about 3 MiB.
#define MAX_PAGE_BYTES (32 * MIB)
#define MAX_PAGE_MEMORY (256 * MIB)
// A server that ignores `limit` sends the whole list when it is asked for one object.
#define MAX_UNPAGED_MEMORY (1024 * MIB)
#define MAX_RESTARTS 3
// The pause before a smaller page, and before another list after one that was given up. Both double
// with each failure in a row, at most MAX_DOUBLINGS times.
#define RETRY_PAUSE_MS 100
#define RELIST_PAUSE_MS 1000
#define MAX_DOUBLINGS 5

static bool replace_text(Buf *kept, Str text) {
    buf_clear(kept);
    buf_add(kept, text);
    return !kept->failed;
}

// The items in a list of a built-in kind have no apiVersion and kind of their own.
static Value with_type(Arena *arena, Value item, Value list) {
    if (value_exists(value_field(item, "kind")))
        return item;
    Str kind = value_text(list, "kind");
    str_take_suffix(&kind, STR("List"));
    MapBuilder typed = {.arena = arena};
    map_set(&typed, "apiVersion", value_field(list, "apiVersion"));
    map_set(&typed, "kind", value_string(kind));
    for (size_t i = 0; i < value_member_count(item); i++)
        map_put(&typed, item.members[i].key, item.members[i].value);
    return map_finish(&typed);
}

Value kube_without_managed_fields(Arena *arena, Value object) {
    return value_with_path(arena, object, "metadata.managedFields", NO_VALUE);
}

// The API server lists objects in the order of these keys.
static Str key_of(Arena *arena, Value object) {
    return str_format(arena, "%.*s/%.*s", STR_ARG(object_namespace(object)),
                      STR_ARG(object_name(object)));
}

// Puts the list's path in front of the message, which says why the list is given up.
static bool give_up(KubeListPager *pager, const char *verdict, Diag *diag) {
    Arena scratch = arena_make(MIB);
    Str path = kube_path(&scratch, pager->options.target);
    diag_set(diag, NO_SPAN, "the list of %.*s %s: %s", STR_ARG(path), verdict, diag->message);
    arena_free(&scratch);
    pager->refusals++;
    return false;
}

static bool check_progress(KubeListPager *pager, Value list, Diag *diag) {
    if (kube_list_progress_note(&pager->progress, list, pager->sizer.size, diag))
        return true;
    diag_set_fix(diag, "check the proxy or aggregated API server that answers this path");
    return give_up(pager, "does not end", diag);
}

bool kube_list_check_memory(KubeListPager *pager, size_t held, size_t limit, Diag *diag) {
    if (held <= limit)
        return true;
    diag_set(diag, NO_SPAN, "the memory limit of %zu MiB was reached after %zu objects",
             limit / MIB, pager->count);
    return give_up(pager, "is too large or does not end", diag);
}

// If the arena runs out, this leaves the pager's position alone, so the page can be asked for
// again.
static bool take_page(KubeListPager *pager, Value list, Value *out, Diag *diag) {
    const KubeListOptions *options = &pager->options;
    Arena *arena = &pager->arena;
    Value items = value_field(list, "items");

    // After a restart, skip the objects that the handler has been given already.
    size_t first = 0, end = value_item_count(items);
    while (pager->restarts > 0 && first < end &&
           str_compare(key_of(arena, items.items[first]), buf_str(&pager->last_key)) <= 0)
        first++;
    ListBuilder objects = {.arena = arena};
    for (size_t i = first; i < end; i++) {
        Value object = with_type(arena, items.items[i], list);
        list_add(&objects, options->transform ? options->transform(arena, object) : object);
    }
    *out = list_finish(&objects);
    Str last_key = first < end ? key_of(arena, items.items[end - 1]) : STR("");
    Str token = value_text(list, "metadata.continue");
    if (arena->exhausted)
        return diag_fail(diag, NO_SPAN, "a page of %.*s needs more than %zu MiB of memory",
                         STR_ARG(options->target.resource), arena->limit / MIB);
    if (token.len && !check_progress(pager, list, diag))
        return false;
    if ((first < end && !replace_text(&pager->last_key, last_key)) ||
        !replace_text(&pager->token, token) ||
        !replace_text(&pager->resource_version, value_text(list, "metadata.resourceVersion")))
        return diag_no_memory(diag);

    pager->remaining = kube_list_remaining(list);
    pager->restarts = first < end ? 0 : pager->restarts;
    pager->renewals = 0;
    pager->count += end - first;
    pager->truncated = token.len > 0 && options->limit > 0 && pager->count >= options->limit;
    pager->finished = token.len == 0 || pager->truncated;
    return true;
}

static uint64_t page_timeout_ms(const KubeListPager *pager) {
    uint64_t wanted = pager->options.timeout_ms ? pager->options.timeout_ms : PAGE_TIMEOUT_MS;
    uint64_t most = kube_group_options(pager->group)->max_timeout_ms;
    return most ? size_min(wanted, most) : wanted;
}

static bool has_room_to_grow(const KubeListPager *pager, const KubeReply *reply) {
    return reply->body.len * KUBE_PAGE_FACTOR <= MAX_PAGE_BYTES &&
           pager->arena.reserved * KUBE_PAGE_FACTOR <= MAX_PAGE_MEMORY &&
           reply->elapsed_ms * KUBE_PAGE_FACTOR <= page_timeout_ms(pager);
}

static bool recover_from_expiry(KubeListPager *pager, Value status) {
    if (pager->options.resource_version.len)
        return false;
    if (pager->options.one_snapshot) {
        kube_page_sizer_too_slow(&pager->sizer);
        return false;
    }
    // Most servers offer a token for the same position in a newer snapshot. Otherwise, start over.
    Str token = value_text(status, "metadata.continue");
    if (token.len && !str_eq(token, buf_str(&pager->token)))
        return pager->renewals++ < MAX_RESTARTS && replace_text(&pager->token, token);
    buf_clear(&pager->token);
    kube_list_progress_rewind(&pager->progress);
    return pager->restarts++ < MAX_RESTARTS;
}

// A large page may time out or have its connection broken. etcd's limit on a message comes back as
// a 500, and proxies report their own limits as any 5xx. A proxy may also end a body early, and
// still frame it as complete.
static bool may_be_due_to_size(const KubeReply *reply) {
    bool is_cut_short =
        reply->status == 200 && !value_exists(reply->json) && str_has_prefix(reply->body, STR("{"));
    return reply->timed_out || reply->broken || is_cut_short || reply->status == 408 ||
           reply->status >= 500;
}

// Prepares another request that can succeed where this one failed, if there is one.
static bool recover(KubeListPager *pager, const KubeReply *reply) {
    if (reply->too_large || reply->status == 413 || pager->arena.exhausted) {
        bool has_smaller = kube_page_sizer_too_large(&pager->sizer);
        pager->refusals += !has_smaller;
        return has_smaller;
    }
    if (reply->ok)
        return false;
    if (kube_status_is_expired(reply->json))
        return recover_from_expiry(pager, reply->json);
    return !pager->options.once && may_be_due_to_size(reply) &&
           kube_page_sizer_failed(&pager->sizer);
}

static void report_failure(KubeListPager *pager, KubeReply *failure) {
    const KubeListOptions *options = &pager->options;
    if (failure->too_large)
        diag_set_fix(&failure->error, "one object was requested, so the server ignores `limit`");
    failure->ok = false;
    pager->expired = kube_status_is_expired(failure->json);
    pager->forbidden = failure->status == 403;
    failure->error =
        kube_explain_failure(failure, kube_group_options(pager->group)->advice,
                             options->verbs ? options->verbs : "list", options->target);
    pager->handler(pager->data, NO_VALUE, failure);
}

static void request_page(KubeListPager *pager);

static void on_reply(void *data, const KubeReply *reply) {
    KubeListPager *pager = data;
    KubeReply failure = *reply;
    Value objects;
    if (reply->ok && take_page(pager, reply->json, &objects, &failure.error)) {
        kube_page_sizer_arrived(&pager->sizer, reply->body.len, has_room_to_grow(pager, reply));
        if (pager->finished)
            pager->refusals = 0;
    } else if (recover(pager, reply)) {
        objects = value_list(NULL, 0);
    } else {
        report_failure(pager, &failure);
        return;
    }
    bool is_last = pager->finished;
    if (pager->handler(pager->data, objects, NULL) && !is_last)
        request_page(pager);
}

static uint64_t pause_ms(uint64_t first, unsigned failures) {
    return failures ? first << size_min(failures - 1, MAX_DOUBLINGS) : 0;
}

static void request_page(KubeListPager *pager) {
    const KubeListOptions *options = &pager->options;
    const KubePageSizer *sizer = &pager->sizer;
    Arena *arena = &pager->arena;
    arena_free(arena);
    *arena = arena_make(sizer->size > 1 ? MAX_PAGE_MEMORY : MAX_UNPAGED_MEMORY);
    KubeRequest request = kube_list(arena, options->target);
    kube_query(arena, &request, "limit", str_format(arena, "%zu", sizer->size));
    kube_query(arena, &request, "labelSelector", options->label_selector);
    kube_query(arena, &request, "fieldSelector", options->field_selector);
    kube_query(arena, &request, "continue", buf_str(&pager->token));
    // A continue token carries the version, and the API server refuses a request with both.
    if (options->resource_version.len && pager->token.len == 0) {
        kube_query(arena, &request, "resourceVersion", options->resource_version);
        kube_query(arena, &request, "resourceVersionMatch", STR("Exact"));
    }
    request.timeout_ms = page_timeout_ms(pager);
    if (kube_page_sizer_is_probing(sizer))
        request.timeout_ms = size_min(request.timeout_ms, ONE_OBJECT_TIMEOUT_MS);
    request.delay_ms = pager->started ? pause_ms(RETRY_PAUSE_MS, sizer->failures)
                                      : pause_ms(RELIST_PAUSE_MS, pager->refusals);
    request.reply_limit = sizer->size > 1 ? MAX_PAGE_BYTES : 0;
    request.once = options->once;
    // Only the first request may be given a connection that has gone silent while it was idle.
    request.expects_quick_reply = !pager->started;
    pager->started = true;
    kube_group_send(pager->group, arena, &request, on_reply, pager);
}

void kube_list_pages(KubeGroup *group, KubeListPager *pager, KubePageHandler *handler, void *data) {
    const KubeListOptions *options = &pager->options;
    if (!pager->started)
        kube_page_sizer_start(&pager->sizer,
                              size_min(options->page_size ? options->page_size : KUBE_PAGE_SIZE,
                                       options->limit ? options->limit : SIZE_MAX));
    pager->progress.has_selector = options->label_selector.len || options->field_selector.len;
    pager->group = group;
    pager->handler = handler;
    pager->data = data;
    request_page(pager);
}

void kube_list_pager_reset(KubeListPager *pager) {
    arena_free(&pager->arena);
    buf_free(&pager->token);
    buf_free(&pager->last_key);
    buf_free(&pager->resource_version);
    *pager = (KubeListPager){
        .options = pager->options, .sizer = pager->sizer, .refusals = pager->refusals};
}

static void reset_pager(void *pager) {
    kube_list_pager_reset(pager);
}

bool kube_list_pager_defer_reset(Arena *arena, KubeListPager *pager) {
    return arena_defer(arena, reset_pager, pager);
}

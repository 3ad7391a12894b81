#include "kube/list_pager.h"

#include "data/build.h"
#include "k8s/object.h"

// The API server's own limit for a request. A page may be tens of megabytes.
#define PAGE_TIMEOUT_MS 60000
// A larger page is requested again with a quarter of the limit. One object is at most about 3 MiB.
#define MAX_PAGE_BYTES (32 * MIB)
#define MAX_PAGE_MEMORY (1024 * MIB)
#define MAX_RESTARTS 3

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

static bool take_page(KubeListPager *pager, Value list, Value *out, Diag *diag) {
    const KubeListOptions *options = &pager->options;
    Arena *arena = &pager->arena;
    Value items = value_field(list, "items");
    if (items.kind != VALUE_LIST && items.kind != VALUE_NULL)
        return diag_fail(diag, NO_SPAN, "the reply to a list of %.*s has no items",
                         STR_ARG(options->target.resource));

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
    Str token = value_text(list, "metadata.continue");
    if ((first < end && !replace_text(&pager->last_key, key_of(arena, items.items[end - 1]))) ||
        !replace_text(&pager->token, token) ||
        !replace_text(&pager->resource_version, value_text(list, "metadata.resourceVersion")) ||
        arena->exhausted)
        return diag_fail(diag, NO_SPAN, "a page of the list needs too much memory");

    int64_t remaining = value_int_or(value_path(list, "metadata.remainingItemCount"), 0);
    pager->remaining = remaining > 0 ? (size_t)remaining : 0;
    pager->restarts = first < end ? 0 : pager->restarts;
    pager->count += end - first;
    pager->truncated = token.len > 0 && options->limit > 0 && pager->count >= options->limit;
    pager->finished = token.len == 0 || pager->truncated;
    return true;
}

// Prepares another request that can succeed where this one failed, if there is one.
static bool recover(KubeListPager *pager, const KubeReply *reply) {
    if (reply->too_large && pager->page_size > 1) {
        pager->page_size = size_max(pager->page_size / 4, 1);
        return true;
    }
    if (pager->options.one_snapshot || pager->options.resource_version.len ||
        !kube_status_is_expired(reply->json))
        return false;
    // Most servers offer a token for the same position in a newer snapshot. Otherwise, start over.
    Str token = value_text(reply->json, "metadata.continue");
    if (token.len && !str_eq(token, buf_str(&pager->token)))
        return replace_text(&pager->token, token);
    buf_clear(&pager->token);
    return pager->restarts++ < MAX_RESTARTS;
}

static void request_page(KubeListPager *pager);

static void on_reply(void *data, const KubeReply *reply) {
    KubeListPager *pager = data;
    const KubeListOptions *options = &pager->options;
    KubeReply failure = *reply;
    Value objects = value_list(NULL, 0);
    if (reply->ok ? take_page(pager, reply->json, &objects, &failure.error)
                  : recover(pager, reply)) {
        bool is_last = pager->finished;
        if (pager->handler(pager->data, objects, NULL) && !is_last)
            request_page(pager);
        return;
    }
    pager->expired = kube_status_is_expired(reply->json);
    failure.ok = false;
    failure.error = kube_explain_failure(&failure, kube_group_options(pager->group)->advice,
                                         options->verbs ? options->verbs : "list", options->target);
    pager->handler(pager->data, NO_VALUE, &failure);
}

static void request_page(KubeListPager *pager) {
    const KubeListOptions *options = &pager->options;
    Arena *arena = &pager->arena;
    arena_free(arena);
    *arena = arena_make(MAX_PAGE_MEMORY);
    KubeRequest request = kube_list(arena, options->target);
    kube_query(arena, &request, "limit", str_format(arena, "%zu", pager->page_size));
    kube_query(arena, &request, "labelSelector", options->label_selector);
    kube_query(arena, &request, "fieldSelector", options->field_selector);
    kube_query(arena, &request, "continue", buf_str(&pager->token));
    // A continue token carries the version, and the API server refuses a request with both.
    if (options->resource_version.len && pager->token.len == 0) {
        kube_query(arena, &request, "resourceVersion", options->resource_version);
        kube_query(arena, &request, "resourceVersionMatch", STR("Exact"));
    }
    request.timeout_ms = options->timeout_ms ? options->timeout_ms : PAGE_TIMEOUT_MS;
    request.reply_limit = pager->page_size > 1 ? MAX_PAGE_BYTES : 0;
    request.once = options->once;
    kube_group_send(pager->group, arena, &request, on_reply, pager);
}

void kube_list_pages(KubeGroup *group, KubeListPager *pager, KubePageHandler *handler, void *data) {
    const KubeListOptions *options = &pager->options;
    if (pager->page_size == 0)
        pager->page_size = size_min(options->page_size ? options->page_size : KUBE_PAGE_SIZE,
                                    options->limit ? options->limit : SIZE_MAX);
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
    *pager = (KubeListPager){.options = pager->options};
}

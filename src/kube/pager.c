#include "kube/pager.h"

#include "data/build.h"

// The API server's own limit: a page may be tens of megabytes.
#define PAGE_TIMEOUT_MS 60000

KubeRequest kube_pager_request(Arena *arena, const KubePager *pager) {
    KubeRequest request = kube_list(arena, pager->target);
    size_t size = pager->page_size ? pager->page_size : KUBE_PAGE_SIZE;
    kube_query(arena, &request, "limit", str_format(arena, "%zu", size));
    kube_query(arena, &request, "labelSelector", pager->label_selector);
    kube_query(arena, &request, "fieldSelector", pager->field_selector);
    kube_query(arena, &request, "continue", buf_str(&pager->token));
    request.timeout_ms = PAGE_TIMEOUT_MS;
    return request;
}

static bool keep(Buf *kept, Str text) {
    buf_clear(kept);
    buf_add(kept, text);
    return !kept->failed;
}

// The items of a built-in kind's list do not say what they are.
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

bool kube_pager_take(Arena *arena, KubePager *pager, const KubeReply *reply, Value *out,
                     Diag *diag) {
    Value list = reply->json, items = value_field(list, "items");
    Str token = value_text(list, "metadata.continue");
    if (!reply->ok) {
        pager->expired = kube_status_is_expired(list);
        if (pager->expired && pager->may_span_snapshots && token.len &&
            !str_eq(token, buf_str(&pager->token))) {
            pager->expired = false;
            *out = value_list(NULL, 0);
            return keep(&pager->token, token) || diag_no_memory(diag);
        }
        *diag = reply->error;
        return false;
    }
    if (items.kind != VALUE_LIST && items.kind != VALUE_NULL)
        return diag_fail(diag, NO_SPAN, "the reply to a list of %.*s has no items",
                         STR_ARG(pager->target.resource));

    ListBuilder objects = {.arena = arena};
    for (size_t i = 0; i < value_item_count(items); i++)
        list_add(&objects, with_type(arena, items.items[i], list));
    *out = list_finish(&objects);
    Value remaining = value_path(list, "metadata.remainingItemCount");
    pager->remaining = remaining.kind == VALUE_INT ? remaining.integer : 0;
    pager->finished = token.len == 0;
    return (!arena->exhausted && keep(&pager->token, token) &&
            keep(&pager->resource_version, value_text(list, "metadata.resourceVersion"))) ||
           diag_no_memory(diag);
}

void kube_pager_free(KubePager *pager) {
    buf_free(&pager->token);
    buf_free(&pager->resource_version);
    pager->token = pager->resource_version = (Buf){0};
    pager->finished = pager->expired = false;
}

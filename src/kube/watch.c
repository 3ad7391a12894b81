#include "kube/watch.h"

#include "data/json.h"

// The connection is given up this long after the server should have ended the watch.
#define OVERDUE_MS 15000

KubeRequest kube_watch_request(Arena *arena, const KubeListOptions *list, Str resource_version,
                               unsigned seconds) {
    KubeRequest request = kube_list(arena, list->target);
    kube_query(arena, &request, "watch", STR("1"));
    kube_query(arena, &request, "allowWatchBookmarks", STR("true"));
    kube_query(arena, &request, "resourceVersion", resource_version);
    kube_query(arena, &request, "timeoutSeconds", str_format(arena, "%u", seconds));
    kube_query(arena, &request, "labelSelector", list->label_selector);
    kube_query(arena, &request, "fieldSelector", list->field_selector);
    request.timeout_ms = (uint64_t)seconds * 1000 + OVERDUE_MS;
    request.long_lived = true;
    request.expects_quick_reply = true;
    return request;
}

static bool handle_line(Str line, KubeWatchHandler *handler, void *data, Diag *diag) {
    if (str_trim(line).len == 0)
        return true;
    Arena arena = arena_make(16 * KUBE_MAX_WATCH_EVENT);
    Value event;
    bool handled;
    if (!json_parse_text(&arena, line, &event, diag))
        handled = diag_fail(diag, NO_SPAN, "a watch event is not JSON: %s", diag->message);
    else if (value_field(event, "object").kind != VALUE_MAP)
        handled = diag_fail(diag, NO_SPAN, "a watch event has no object");
    else
        handled =
            handler(data, &arena, value_text(event, "type"), value_field(event, "object"), diag);
    arena_free(&arena);
    return handled;
}

bool kube_watch_feed(Buf *partial, Str piece, KubeWatchHandler *handler, void *data, Diag *diag) {
    while (piece.len > 0) {
        Str line;
        bool is_whole = str_cut(piece, '\n', &line, &piece);
        if (partial->len + line.len > KUBE_MAX_WATCH_EVENT)
            return diag_fail(diag, NO_SPAN, "a watch event is over %zu MiB",
                             KUBE_MAX_WATCH_EVENT / MIB);
        if (partial->len > 0 || !is_whole) {
            buf_add(partial, line);
            line = buf_str(partial);
        }
        if (partial->failed)
            return diag_no_memory(diag);
        if (!is_whole)
            break;
        bool handled = handle_line(line, handler, data, diag);
        buf_free(partial);
        if (!handled)
            return false;
    }
    return true;
}

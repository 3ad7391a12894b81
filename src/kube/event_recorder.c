#include "kube/event_recorder.h"

#include "base/utf8.h"
#include "data/build.h"
#include "data/value_digest.h"
#include "host/clock.h"
#include "host/log.h"

#define MAX_MEMORY (256 * MIB)
#define NAME_DIGITS 16

static void send_next(KubeEventRecorder *recorder);

static void on_sent(void *data, const KubeReply *reply) {
    KubeEventRecorder *recorder = data;
    recorder->call = NULL;
    if (!reply->ok && reply->status != 409)
        log_diag(LOG_WARN, "cannot create an Event", &reply->error);
    recorder->unsent = value_list(recorder->unsent.items + 1, recorder->unsent.len - 1);
    send_next(recorder);
}

// The API server takes an Event about a cluster-scoped object only in the namespace "default".
static KubeTarget event_target(Value event, Str name) {
    Str namespace_name = value_text(event, "involvedObject.namespace");
    return kube_target("v1", "events", namespace_name.len ? namespace_name : STR("default"), name);
}

static void send_next(KubeEventRecorder *recorder) {
    Value event = value_at(recorder->unsent, 0);
    if (!value_exists(event))
        return;
    KubeRequest request = kube_create(&recorder->arena, event_target(event, STR("")), event);
    recorder->call = kube_send(recorder->client, &request, NULL, on_sent, recorder);
}

static Value date_value(Arena *arena, int64_t unix_seconds) {
    Buf date = buf_in(arena);
    clock_add_date(&date, unix_seconds);
    return value_string(buf_str(&date));
}

static Value event_object(Arena *arena, const KubeEvent *event, const KubeEventHistory *history) {
    const KubeObjectRef *ref = &event->object;
    Value involved = MAP_OF(arena, FIELD("apiVersion", value_string(ref->api_version)),
                            FIELD("kind", value_string(ref->kind)),
                            FIELD("namespace", value_string(ref->namespace_name)),
                            FIELD("name", value_string(ref->name)),
                            FIELD("uid", value_string_or_absent(ref->uid)));
    Buf text = buf_in(arena);
    utf8_add_printable(&text, event->message);
    Value message = value_string(buf_str(&text));
    Value identity = history->id               ? value_int((int64_t)history->id)
                     : event->identity.len > 0 ? value_string(event->identity)
                                               : message;
    Str name = str_concat(arena, STR("usher."),
                          value_digest(arena, LIST_OF(arena, involved, identity), NAME_DIGITS));
    return MAP_OF(
        arena, FIELD("apiVersion", value_cstr("v1")), FIELD("kind", value_cstr("Event")),
        FIELD("metadata", MAP_OF(arena, FIELD("name", value_string(name)))),
        FIELD("involvedObject", involved),
        FIELD("type", value_cstr(event->is_normal ? "Normal" : "Warning")),
        FIELD("reason", value_cstr(event->reason)), FIELD("message", message),
        FIELD("count", value_int(history->count < INT32_MAX ? history->count : INT32_MAX)),
        FIELD("firstTimestamp", date_value(arena, history->first)),
        FIELD("lastTimestamp", date_value(arena, history->last)),
        FIELD("source", MAP_OF(arena, FIELD("component", value_cstr("usher")))));
}

KubeRequest kube_event_request(Arena *arena, const KubeEvent *event,
                               const KubeEventHistory *history, bool is_stored) {
    Value object = event_object(arena, event, history);
    if (!is_stored)
        return kube_create(arena, event_target(object, STR("")), object);
    return kube_merge_patch(arena, event_target(object, value_text(object, "metadata.name")),
                            MAP_OF(arena, FIELD("count", value_field(object, "count")),
                                   FIELD("lastTimestamp", value_field(object, "lastTimestamp")),
                                   FIELD("message", value_field(object, "message"))));
}

void kube_event_recorder_report(KubeEventRecorder *recorder, KubeEvent *events, size_t count) {
    Arena scratch = arena_make(MAX_MEMORY);
    int64_t now = clock_unix_seconds();
    KubeEventHistory once = {.count = 1, .first = now, .last = now};
    MapBuilder reported = {.arena = &scratch};
    ListBuilder unsent = {.arena = &scratch};
    for (size_t i = 0; i < value_item_count(recorder->unsent); i++)
        list_add(&unsent, value_copy(&scratch, recorder->unsent.items[i]));
    for (size_t i = 0; i < count; i++) {
        Value object = event_object(&scratch, &events[i], &once);
        Value name = value_path(object, "metadata.name");
        events[i].is_new = !value_exists(map_find(&reported, name)) &&
                           !value_exists(value_find(recorder->reported, name));
        map_put(&reported, name, value_bool(true));
        if (events[i].is_new && events[i].object.name.len > 0)
            list_add(&unsent, object);
    }
    kube_event_recorder_close(recorder);
    recorder->arena = arena_make(MAX_MEMORY);
    recorder->reported = value_copy(&recorder->arena, map_finish(&reported));
    recorder->unsent = value_copy(&recorder->arena, list_finish(&unsent));
    arena_free(&scratch);
    send_next(recorder);
}

void kube_event_recorder_close(KubeEventRecorder *recorder) {
    kube_cancel(recorder->call);
    recorder->call = NULL;
    arena_free(&recorder->arena);
}

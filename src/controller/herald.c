#include "controller/herald.h"

#include "data/build.h"
#include "data/value_digest.h"
#include "host/clock.h"
#include "host/log.h"
#include "source/well_known.h"

#define MAX_MEMORY (256 * MIB)
#define NAME_DIGITS 16

static void send_next(Herald *herald);

static void on_sent(void *data, const KubeReply *reply) {
    Herald *herald = data;
    herald->call = NULL;
    if (!reply->ok && reply->status != 409)
        log_diag(LOG_WARN, "cannot create an Event", &reply->error);
    herald->sent++;
    send_next(herald);
}

static void send_next(Herald *herald) {
    if (herald->sent == value_item_count(herald->events))
        return;
    KubeRequest request =
        kube_create(&herald->arena, kube_target("v1", "events", herald->namespace_name, STR("")),
                    herald->events.items[herald->sent]);
    herald->call = kube_send(herald->client, &request, NULL, on_sent, herald);
}

static Value event_of(Arena *arena, const Herald *herald, const SourceProblem *remark, Value uid) {
    Buf message = buf_in(arena), date = buf_in(arena);
    diag_render_brief(&message, &remark->diag);
    clock_add_date(&date, clock_unix_seconds());
    Value about =
        MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")), FIELD("kind", value_cstr("ConfigMap")),
               FIELD("namespace", value_string(herald->namespace_name)),
               FIELD("name", value_string(str_copy(arena, remark->config_map))),
               FIELD("uid", value_copy(arena, uid)));
    Value text = value_string(buf_str(&message)), when = value_string(buf_str(&date));
    Str name = str_concat(arena, STR("usher."),
                          value_digest(arena, LIST_OF(arena, about, text), NAME_DIGITS));
    return MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")), FIELD("kind", value_cstr("Event")),
                  FIELD("metadata", MAP_OF(arena, FIELD("name", value_string(name)))),
                  FIELD("involvedObject", about), FIELD("type", value_cstr("Warning")),
                  FIELD("reason", value_cstr(remark->is_error ? "Broken" : "Doubtful")),
                  FIELD("message", text), FIELD("count", value_int(1)),
                  FIELD("firstTimestamp", when), FIELD("lastTimestamp", when),
                  FIELD("source", MAP_OF(arena, FIELD("component", value_cstr("usher")))));
}

static Value uids_by_name(Arena *arena, Value config_maps) {
    MapBuilder uids = {.arena = arena};
    for (size_t i = 0; i < value_item_count(config_maps); i++)
        map_put(&uids, value_path(config_maps.items[i], "metadata.name"),
                value_path(config_maps.items[i], "metadata.uid"));
    return map_finish(&uids);
}

static void log_remark(const SourceProblem *remark, Value event) {
    LOG(remark->is_error ? LOG_ERROR : LOG_WARN,
        remark->is_error ? "a ConfigMap is broken" : "a policy may not do what is meant",
        log_str("configmap", remark->config_map), log_str("problem", value_text(event, "message")));
}

void herald_tell(Herald *herald, const SourceProblemVec *problems, Value config_maps) {
    Arena scratch = arena_make(MAX_MEMORY);
    Value uids = uids_by_name(&scratch, config_maps);
    MapBuilder told = {.arena = &scratch};
    ListBuilder events = {.arena = &scratch};
    for (size_t i = herald->sent; i < value_item_count(herald->events); i++)
        list_add(&events, value_copy(&scratch, herald->events.items[i]));
    for (size_t i = 0; i < problems->len; i++) {
        const SourceProblem *remark = &problems->items[i];
        Value event = event_of(&scratch, herald, remark, value_get(uids, remark->config_map));
        Value name = value_path(event, "metadata.name");
        bool is_repeat = value_exists(map_find(&told, name));
        map_put(&told, name, value_bool(true));
        if (is_repeat || value_exists(value_find(herald->told, name)))
            continue;
        log_remark(remark, event);
        list_add(&events, event);
    }
    herald_close(herald);
    herald->arena = arena_make(MAX_MEMORY);
    herald->told = value_copy(&herald->arena, map_finish(&told));
    herald->events = value_copy(&herald->arena, list_finish(&events));
    herald->sent = 0;
    arena_free(&scratch);
    send_next(herald);
}

void herald_close(Herald *herald) {
    kube_cancel(herald->call);
    herald->call = NULL;
    arena_free(&herald->arena);
}

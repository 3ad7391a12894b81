#include "controller/background/state.h"

#include "controller/background/internal.h"
#include "data/build.h"
#include "data/json.h"
#include "k8s/object.h"
#include "kube/permissions.h"

#define DATA_KEY "entries.json" // a list of [section, key, value]
// A ConfigMap is rewritten whole, so entries fill each to this size before any grows further.
#define USUAL_SHARD_BYTES (128 * KIB)
#define MAX_SHARD_BYTES (900 * KIB) // a ConfigMap holds 1 MiB
#define MAX_SCRATCH_MEMORY (256 * MIB)

static KubeTarget shard_target(Arena *arena, const BackgroundOptions *options, size_t shard) {
    return kube_target(
        "v1", "configmaps", options->namespace_name,
        str_format(arena, "%.*s" USHER_STATE_INFIX "%zu", STR_ARG(options->name), shard));
}

// ---- Entries ----

StateStore *background_store(Background *background) {
    return &background->store;
}

static Value find_entry(const StateStore *store, Str section, Str key, size_t *shard) {
    for (*shard = 0; *shard < USHER_STATE_SHARDS; ++*shard) {
        Value entry = kube_store_get(store->shards[*shard].entries, section, key);
        if (value_exists(entry))
            return entry;
    }
    return NO_VALUE;
}

Value state_store_get(const StateStore *store, Str section, Str key) {
    return value_field(find_entry(store, section, key, &(size_t){0}), "value");
}

StrVec state_store_keys(const StateStore *store, Arena *arena, Str section) {
    StrVec keys = {0};
    for (size_t shard = 0; shard < USHER_STATE_SHARDS; shard++) {
        Value entries = kube_store_list(store->shards[shard].entries, arena, section);
        for (size_t i = 0; i < value_item_count(entries); i++)
            (void)VEC_PUSH(arena, &keys, str_copy(arena, object_name(entries.items[i])));
    }
    return keys;
}

static Value as_row(Arena *arena, Str section, Str key, Value value) {
    return LIST_OF(arena, value_string(section), value_string(key), value);
}

static size_t bytes_of(Value entry) {
    return (size_t)value_int_or(value_field(entry, "bytes"), 0);
}

static Value make_entry(Arena *arena, Str section, Str key, Value value) {
    size_t bytes = json_text(arena, as_row(arena, section, key, value)).len + 1;
    return MAP_OF(arena,
                  FIELD("metadata", MAP_OF(arena, FIELD("namespace", value_string(section)),
                                           FIELD("name", value_string(key)))),
                  FIELD("value", value), FIELD("bytes", value_int((int64_t)bytes)));
}

static bool put_in_shard(StateStore *store, size_t shard, Value entry) {
    KubeStore *entries = store->shards[shard].entries;
    size_t replaced =
        bytes_of(kube_store_get(entries, object_namespace(entry), object_name(entry)));
    if (!kube_store_put(entries, entry))
        return false;
    store->shards[shard].bytes += bytes_of(entry) - replaced;
    return true;
}

static void remove_from_shard(StateStore *store, size_t shard, Str section, Str key) {
    KubeStore *entries = store->shards[shard].entries;
    store->shards[shard].bytes -= bytes_of(kube_store_get(entries, section, key));
    store->shards[shard].is_changed = true;
    kube_store_remove(entries, section, key);
}

void state_store_remove(StateStore *store, Str section, Str key) {
    size_t shard;
    if (value_exists(find_entry(store, section, key, &shard)))
        remove_from_shard(store, shard, section, key);
}

static size_t shard_with_room(const StateStore *store) {
    size_t smallest = 0;
    for (size_t shard = 0; shard < USHER_STATE_SHARDS; shard++) {
        if (store->shards[shard].bytes < USUAL_SHARD_BYTES)
            return shard;
        smallest = store->shards[shard].bytes < store->shards[smallest].bytes ? shard : smallest;
    }
    return smallest;
}

static bool put_entry(StateStore *store, Str section, Str key, Value entry, Diag *diag) {
    size_t old_shard;
    Value old = find_entry(store, section, key, &old_shard);
    if (value_exists(old) && value_equal(old, entry))
        return true;
    bool stays =
        value_exists(old) &&
        store->shards[old_shard].bytes - bytes_of(old) + bytes_of(entry) <= MAX_SHARD_BYTES;
    size_t shard = stays ? old_shard : shard_with_room(store);
    if (!stays && store->shards[shard].bytes + bytes_of(entry) > MAX_SHARD_BYTES) {
        diag_set_fix(diag, "let the generating policies match fewer triggers");
        return diag_fail(diag, NO_SPAN,
                         "the %d ConfigMaps that hold the controller's state are full",
                         USHER_STATE_SHARDS);
    }
    if (!put_in_shard(store, shard, entry))
        return diag_no_memory(diag);
    store->shards[shard].is_changed = true;
    if (!stays && old_shard < USHER_STATE_SHARDS)
        remove_from_shard(store, old_shard, section, key);
    return true;
}

bool state_store_put(StateStore *store, Str section, Str key, Value value, Diag *diag) {
    Arena scratch = arena_make(MAX_SCRATCH_MEMORY);
    Value entry = make_entry(&scratch, section, key, value);
    bool is_put = scratch.exhausted || !value_exists(value)
                      ? diag_no_memory(diag)
                      : put_entry(store, section, key, entry, diag);
    arena_free(&scratch);
    return is_put;
}

bool state_store_is_changed(const StateStore *store) {
    bool is_changed = false;
    for (size_t shard = 0; shard < USHER_STATE_SHARDS; shard++)
        is_changed |= store->shards[shard].is_changed;
    return is_changed;
}

void state_store_free(StateStore *store) {
    for (size_t shard = 0; shard < USHER_STATE_SHARDS; shard++)
        if (store->shards[shard].entries)
            kube_store_free(store->shards[shard].entries);
    *store = (StateStore){0};
}

// ---- The ConfigMaps ----

static bool read_rows(Arena *arena, Str text, Value *out) {
    if (!json_parse_text(arena, text, out, &(Diag){0}) || out->kind != VALUE_LIST)
        return false;
    for (size_t i = 0; i < out->len; i++)
        if (value_item_count(out->items[i]) != 3 || value_str(out->items[i].items[0]).len == 0 ||
            value_str(out->items[i].items[1]).len == 0)
            return false;
    return true;
}

static bool load_shard(StateStore *store, KubeSession *session, Arena *arena, KubeTarget target,
                       size_t shard, Diag *diag) {
    Value config_map, rows;
    if (!kube_session_get(session, arena, target, &config_map, diag))
        return false;
    if (!value_exists(config_map))
        return true;
    if (!read_rows(arena, value_str(value_field(value_field(config_map, "data"), DATA_KEY)),
                   &rows)) {
        diag_set_fix(diag, "restore it, or delete it; usher may then generate again what users "
                           "have deleted");
        return diag_fail(diag, NO_SPAN, "the ConfigMap %.*s/%.*s does not hold usher's state",
                         STR_ARG(target.namespace_name), STR_ARG(target.name));
    }
    for (size_t i = 0; i < rows.len; i++) {
        const Value *row = rows.items[i].items;
        // A crash can leave an entry that was moved in both ConfigMaps.
        if (value_exists(state_store_get(store, value_str(row[0]), value_str(row[1])))) {
            store->shards[shard].is_changed = true;
            continue;
        }
        Value entry = make_entry(arena, value_str(row[0]), value_str(row[1]), row[2]);
        if (arena->exhausted || !put_in_shard(store, shard, entry))
            return diag_no_memory(diag);
    }
    return true;
}

bool state_store_make_empty(StateStore *store, Diag *diag) {
    store->is_loaded = true;
    for (size_t shard = 0; store->is_loaded && shard < USHER_STATE_SHARDS; shard++)
        store->is_loaded = (store->shards[shard].entries = kube_store_new(NULL)) != NULL;
    if (!store->is_loaded)
        state_store_free(store);
    return store->is_loaded || diag_no_memory(diag);
}

bool state_store_read(StateStore *store, KubeSession *session, const BackgroundOptions *options,
                      Diag *diag) {
    StateStore read = {0};
    bool is_read = state_store_make_empty(&read, diag);
    for (size_t shard = 0; is_read && shard < USHER_STATE_SHARDS; shard++) {
        Arena scratch = arena_make(MAX_SCRATCH_MEMORY);
        is_read = load_shard(&read, session, &scratch, shard_target(&scratch, options, shard),
                             shard, diag);
        arena_free(&scratch);
    }
    if (!is_read)
        state_store_free(&read);
    *store = read;
    return is_read;
}

bool state_store_load(Background *background, Diag *diag) {
    StateStore *store = background_store(background);
    return store->is_loaded || state_store_read(store, background_session(background),
                                                background_options(background), diag);
}

static bool save_shard(Background *background, Arena *arena, size_t shard, Diag *diag) {
    Value entries =
        kube_store_list(background_store(background)->shards[shard].entries, arena, STR(""));
    ListBuilder rows = {.arena = arena};
    for (size_t i = 0; i < value_item_count(entries); i++)
        list_add(&rows,
                 as_row(arena, object_namespace(entries.items[i]), object_name(entries.items[i]),
                        value_field(entries.items[i], "value")));
    KubeTarget target = shard_target(arena, background_options(background), shard);
    Value config_map = MAP_OF(
        arena, FIELD("apiVersion", value_cstr("v1")), FIELD("kind", value_cstr("ConfigMap")),
        FIELD("metadata", background_own_metadata(background, arena, target.name)),
        FIELD("data",
              MAP_OF(arena, FIELD(DATA_KEY, value_string(json_text(arena, list_finish(&rows)))))));
    // A Role can limit an apply to these names, which it cannot do for a create.
    KubeRequest request = kube_apply(arena, target, config_map, "usher", true);
    KubeReply reply;
    background_write(background, arena, &request, &reply);
    if (!reply.ok)
        *diag = kube_explain_failure(&reply, KUBE_ADVICE_USHER, "create,patch", target);
    return reply.ok;
}

bool state_store_save(Background *background, Diag *diag) {
    StateStore *store = background_store(background);
    bool is_saved = true;
    for (size_t shard = 0; is_saved && shard < USHER_STATE_SHARDS; shard++) {
        if (!store->shards[shard].is_changed)
            continue;
        Arena scratch = arena_make(MAX_SCRATCH_MEMORY);
        is_saved = save_shard(background, &scratch, shard, diag);
        store->shards[shard].is_changed = !is_saved;
        arena_free(&scratch);
    }
    return is_saved;
}

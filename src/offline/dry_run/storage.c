#include "offline/dry_run/storage.h"

#include "data/scalar/time_text.h"
#include "offline/dry_run/fill.h"
#include "offline/dry_run/strategy.h"

// A name has at most 63 characters, five of which are random.
#define MAX_NAME_PREFIX 58

static const char *const identity[] = {
    "metadata.uid",
    "metadata.creationTimestamp",
    "metadata.deletionTimestamp",
    "metadata.deletionGracePeriodSeconds",
    "metadata.selfLink",
};

static Value with_field_of(Arena *arena, Value object, Value source, const char *path) {
    return defaults_put(arena, object, path, value_path(source, path));
}

Value storage_drop_identity(Arena *arena, Value object) {
    for (size_t i = 0; i < COUNT_OF(identity); i++)
        object = defaults_put(arena, object, identity[i], NO_VALUE);
    return object;
}

Value storage_keep_identity(Arena *arena, Value object, Value stored) {
    static const char *const bookkeeping[] = {"metadata.resourceVersion", "metadata.generation",
                                              "metadata.managedFields"};
    for (size_t i = 0; i < COUNT_OF(identity); i++)
        object = with_field_of(arena, object, stored, identity[i]);
    for (size_t i = 0; i < COUNT_OF(bookkeeping); i++)
        object = with_field_of(arena, object, stored, bookkeeping[i]);
    return defaults_fill(arena, object, "status", value_field(stored, "status"));
}

static Value time_text(Arena *arena, Value time) {
    Buf text = buf_in(arena);
    time_text_add_rfc3339(&text, time.integer, 0, 0);
    return value_string(buf_str(&text));
}

static Value with_identity(const StorageContext *storage, Value object) {
    Arena *arena = storage->arena;
    Str prefix = str_slice(value_text(object, "metadata.generateName"), 0, MAX_NAME_PREFIX);
    if (prefix.len > 0)
        object = defaults_fill(arena, object, "metadata.name",
                               value_string(str_concat(arena, prefix, STR(PLACEHOLDER_SUFFIX))));
    object = defaults_put(arena, object, "metadata.uid", value_cstr(PLACEHOLDER_UID));
    return defaults_put(arena, object, "metadata.creationTimestamp",
                        time_text(arena, storage->now));
}

// The empty status of a built-in kind is not always `{}`, because Go writes some counts even when
// they are zero.
static Value blank_status(const StorageContext *storage, Value object) {
    Value bare = MAP_OF(storage->arena, FIELD("apiVersion", value_field(object, "apiVersion")),
                        FIELD("kind", value_field(object, "kind")));
    if (!schema_builtin(storage->kind) ||
        !schema_decode(storage->arena, storage->schema, NO_VALUE, bare, false, &bare, &(Diag){0}))
        return NO_VALUE;
    return value_field(bare, "status");
}

Value storage_create(const StorageContext *storage, Value object) {
    Arena *arena = storage->arena;
    StorageStrategy strategy = storage_strategy(storage);
    object = with_identity(storage, object);
    if (strategy.owns_status)
        object = defaults_put(arena, object, "status", blank_status(storage, object));
    if (strategy.counts_generations)
        object = defaults_put(arena, object, "metadata.generation", value_int(1));
    return strategy.create ? strategy.create(arena, object) : object;
}

static Value content_of(Arena *arena, Value object) {
    return value_with(arena, object, STR("metadata"), NO_VALUE);
}

Value storage_update(const StorageContext *storage, Value object, Value stored) {
    Arena *arena = storage->arena;
    StorageStrategy strategy = storage_strategy(storage);
    if (strategy.owns_status)
        object = with_field_of(arena, object, stored, "status");
    if (strategy.update)
        object = strategy.update(arena, object, stored);
    Value generation = value_path(stored, "metadata.generation");
    if (!strategy.counts_generations || generation.kind != VALUE_INT ||
        generation.integer == INT64_MAX ||
        value_equal(content_of(arena, object), content_of(arena, stored)))
        return object;
    return defaults_put(arena, object, "metadata.generation", value_int(generation.integer + 1));
}

Value storage_existing(const StorageContext *storage, Value object) {
    static const char *const kept[] = {"metadata.creationTimestamp", "metadata.generation"};
    Arena *arena = storage->arena;
    Value stored = storage_create(storage, object), status = value_field(object, "status");
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (value_is_set(value_path(object, kept[i])))
            stored = with_field_of(arena, stored, object, kept[i]);
    if (value_exists(status) && !value_equal(status, blank_status(storage, object)))
        stored = defaults_put(arena, stored, "status", status);
    return defaults_fill(arena, stored, "metadata.resourceVersion", value_cstr("1"));
}

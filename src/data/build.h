// data/build.h: makes new lists and maps. All give an absent Value when the arena is full.
#pragma once

#include "data/value.h"

// Copies the members. Of two with one key, the later value takes the earlier place.
// A member whose value is absent is left out.
Value value_map(Arena *arena, const Member *members, size_t count);

// Copies the items, leaving out absent ones.
Value value_list_copy(Arena *arena, const Value *items, size_t count);

// Literals: MAP_OF(arena, FIELD("name", value_string(name)), FIELD("ports", LIST_OF(arena, port)))
#define FIELD(key, ...) ((Member){value_cstr(key), (__VA_ARGS__)})
#define MAP_OF(arena, ...)                                                                         \
    value_map((arena), (const Member[]){__VA_ARGS__},                                              \
              sizeof((const Member[]){__VA_ARGS__}) / sizeof(Member))
#define LIST_OF(arena, ...)                                                                        \
    value_list_copy((arena), (const Value[]){__VA_ARGS__},                                         \
                    sizeof((const Value[]){__VA_ARGS__}) / sizeof(Value))

// A copy of `map` with one key set, or removed if `value` is absent. Anything but a map counts as
// an empty one. Each call copies the map: use a MapBuilder for many changes.
Value value_with(Arena *arena, Value map, Str key, Value value);

// The same along keys joined by dots, making the maps on the way.
Value value_with_path(Arena *arena, Value root, const char *path, Value value);

// A copy of a JSON tree that shares nothing with the original, strings included.
Value value_copy(Arena *arena, Value value);

// Start from {.arena = arena}.
typedef struct {
    Arena *arena;
    Value *items;
    size_t len, cap;
    bool failed;
} ListBuilder;

void list_add(ListBuilder *list, Value item);
Value list_finish(const ListBuilder *list);

// Start from {.arena = arena}, or from a map with map_builder_from.
typedef struct {
    Arena *arena;
    Member *members;
    size_t len, cap;
    uint32_t *slots;
    bool failed;
} MapBuilder;

MapBuilder map_builder_from(Arena *arena, Value map);

// Adds or replaces; an absent value removes.
void map_put(MapBuilder *map, Value key, Value value);

static inline void map_set(MapBuilder *map, const char *key, Value value) {
    map_put(map, value_cstr(key), value);
}

Value map_find(const MapBuilder *map, Value key);
Value map_finish(const MapBuilder *map);

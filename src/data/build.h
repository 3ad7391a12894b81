// data/build.h: builds lists and maps. Every function returns an absent Value if the arena is full.
#pragma once

#include "data/value.h"

// Copies the members into a new map. If two members have the same key, the map has the later value
// at the earlier position. A member whose value is absent is left out.
Value value_map(Arena *arena, const Member *members, size_t count);

// Copies the items, leaving out absent ones.
Value value_list_copy(Arena *arena, const Value *items, size_t count);

// A list of the strings, which borrows their bytes.
Value value_string_list(Arena *arena, const StrVec *strings);

// Likewise for words that are separated by spaces. NULL gives an empty list.
Value value_word_list(Arena *arena, const char *words);

// Literals: MAP_OF(arena, FIELD("name", value_string(name)), FIELD("ports", LIST_OF(arena, port)))
#define FIELD(key, ...) ((Member){value_cstr(key), (__VA_ARGS__)})
#define MAP_OF(arena, ...)                                                                         \
    value_map((arena), (const Member[]){__VA_ARGS__},                                              \
              sizeof((const Member[]){__VA_ARGS__}) / sizeof(Member))
#define LIST_OF(arena, ...)                                                                        \
    value_list_copy((arena), (const Value[]){__VA_ARGS__},                                         \
                    sizeof((const Value[]){__VA_ARGS__}) / sizeof(Value))

// A copy of `map` with `key` set, or removed if `value` is absent. If `map` is not a map, it is
// treated as an empty map. Each call copies the whole map, so use a MapBuilder for many changes.
Value value_with(Arena *arena, Value map, Str key, Value value);

// Like value_with, for a path of keys joined by dots. Creates the intermediate maps that are
// missing.
Value value_with_path(Arena *arena, Value root, const char *path, Value value);

// A deep copy of a JSON tree. It shares nothing with the original, not even strings.
Value value_copy(Arena *arena, Value value);

// Start from {.arena = arena}.
typedef struct {
    Arena *arena;
    Value *items;
    size_t len, cap;
    bool failed;
} ListBuilder;

void list_add(ListBuilder *list, Value item);
void list_add_all(ListBuilder *list, Value items); // adds nothing unless `items` is a list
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

// Adds a member or replaces its value. An absent value removes the member.
void map_put(MapBuilder *map, Value key, Value value);

static inline void map_set(MapBuilder *map, const char *key, Value value) {
    map_put(map, value_cstr(key), value);
}

Value map_find(const MapBuilder *map, Value key);
Value map_finish(const MapBuilder *map);

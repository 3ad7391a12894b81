#include "data/multimap.h"

ListBuilder *multimap_list(MultiMap *map, Str key) {
    Arena *arena = map->keys.arena;
    Value known = map_find(&map->keys, value_string(key));
    size_t at = value_exists(known) ? (size_t)known.integer : map->lists.len;
    if (at >= map->lists.len) {
        if (!VEC_PUSH(arena, &map->lists, (ListBuilder){.arena = arena}))
            return NULL;
        map_put(&map->keys, value_string(key), value_int((int64_t)at));
    }
    return &map->lists.items[at];
}

void multimap_add(MultiMap *map, Str key, Value item) {
    ListBuilder *list = multimap_list(map, key);
    if (list)
        list_add(list, item);
}

Value multimap_finish(const MultiMap *map) {
    MapBuilder lists = {.arena = map->keys.arena};
    for (size_t i = 0; i < map->keys.len && i < map->lists.len; i++)
        map_put(&lists, map->keys.members[i].key, list_finish(&map->lists.items[i]));
    return lists.arena->exhausted ? NO_VALUE : map_finish(&lists);
}

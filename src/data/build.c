#include "data/build.h"

#include "data/map_index.h"
#include "data/value_compact.h"

// Hashes a key to one of 64 bits. This one-word Bloom filter shows most keys of a small map to be
// new without a search.
static inline uint64_t key_bit(const Value *key) {
    if (key->kind != VALUE_STRING || key->len == 0)
        return 1;
    return (uint64_t)1 << (((unsigned char)key->chars[key->len - 1] + 9 * key->len) & 63);
}

static size_t fill_small(Member *out, const Member *members, size_t count) {
    uint64_t seen = 0;
    size_t len = 0;
    for (size_t i = 0; i < count; i++) {
        const Member *member = &members[i];
        if (!value_exists(member->value))
            continue;
        uint64_t bit = key_bit(&member->key);
        size_t at = seen & bit ? map_search(out, len, member->key) : len;
        seen |= bit;
        out[at] = *member;
        len += at == len;
    }
    return len;
}

static size_t fill_indexed(Member *out, const Member *members, size_t count) {
    size_t slot_count = map_slot_count(count), len = 0;
    uint32_t *slots = memset(out + count, 0, slot_count * sizeof *slots);
    for (size_t i = 0; i < count; i++) {
        if (!value_exists(members[i].value))
            continue;
        size_t slot = map_probe(out, slots, slot_count, members[i].key);
        if (!slots[slot])
            slots[slot] = (uint32_t)++len;
        out[slots[slot] - 1] = members[i];
    }
    return len;
}

Value value_map(Arena *arena, const Member *members, size_t count) {
    size_t slot_count = map_slot_count(count);
    size_t bytes = count * sizeof(Member) + slot_count * sizeof(uint32_t);
    Member *out = arena_alloc(arena, bytes, 1, _Alignof(Member));
    if (!out)
        return NO_VALUE;
    size_t len = slot_count ? fill_indexed(out, members, count) : fill_small(out, members, count);
    // The index must come directly after the last member, so it is rebuilt if any member was
    // dropped.
    if (len < count && len > MAP_SEARCHED_IN_ORDER)
        fill_indexed(out, out, len);
    return (Value){.kind = VALUE_MAP, .len = (uint32_t)len, .members = out};
}

Value value_list_copy(Arena *arena, const Value *items, size_t count) {
    Value *out = ARENA_RAW(arena, Value, count);
    if (!out)
        return NO_VALUE;
    size_t len = 0;
    for (size_t i = 0; i < count; i++)
        if (value_exists(items[i]))
            out[len++] = items[i];
    return value_list(out, len);
}

Value value_string_list(Arena *arena, const StrVec *strings) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < strings->len; i++)
        list_add(&list, value_string(strings->items[i]));
    return list_finish(&list);
}

Value value_word_list(Arena *arena, const char *words) {
    ListBuilder list = {.arena = arena};
    for (Str rest = str_from(words), word; str_next_part(&rest, ' ', &word);)
        list_add(&list, value_string(word));
    return list_finish(&list);
}

Value value_with(Arena *arena, Value map, Str key, Value value) {
    size_t count = value_member_count(map);
    Member small[MAP_SEARCHED_IN_ORDER];
    Member *members = count < COUNT_OF(small) ? small : ARENA_RAW(arena, Member, count + 1);
    if (!members)
        return NO_VALUE;
    if (count > 0)
        memcpy(members, map.members, count * sizeof *members);
    size_t at = map_search(members, count, value_string(key));
    members[at] = (Member){value_string(key), value};
    return value_map(arena, members, count + (at == count));
}

Value value_with_path(Arena *arena, Value root, const char *path, Value value) {
    Str key, rest;
    if (str_cut(str_from(path), '.', &key, &rest)) {
        Value child = value_get(root, key);
        if (!value_exists(value) && child.kind != VALUE_MAP)
            return root;
        value = value_with_path(arena, child, rest.ptr, value);
        if (!value_exists(value))
            return NO_VALUE;
    }
    return value_with(arena, root, key, value);
}

Value value_copy(Arena *arena, Value value) {
    size_t size = value_compact_size(value);
    void *memory = arena_alloc(arena, size, 1, _Alignof(Value));
    return memory && !arena->exhausted ? value_compact_copy(memory, size, value) : NO_VALUE;
}

void list_add(ListBuilder *list, Value item) {
    if (value_exists(item) && !VEC_PUSH(list->arena, list, item))
        list->failed = true;
}

void list_add_all(ListBuilder *list, Value items) {
    for (size_t i = 0; i < value_item_count(items); i++)
        list_add(list, items.items[i]);
}

Value list_finish(const ListBuilder *list) {
    return list->failed ? NO_VALUE : value_list(list->items, list->len);
}

static bool grow_map(MapBuilder *map) {
    map->members = vec_grow(map->arena, map->members, &map->cap, sizeof *map->members);
    if (map->len == map->cap)
        return false;
    size_t slot_count = map_slot_count(map->cap);
    map->slots = slot_count ? ARENA_NEW(map->arena, uint32_t, slot_count) : NULL;
    for (size_t i = 0; map->slots && i < map->len; i++)
        map->slots[map_probe(map->members, map->slots, slot_count, map->members[i].key)] =
            (uint32_t)i + 1;
    return map->slots || !slot_count;
}

// The position of `key`, or map->len.
static size_t position_of(const MapBuilder *map, Value key) {
    if (!map->slots)
        return map_search(map->members, map->len, key);
    uint32_t found = map->slots[map_probe(map->members, map->slots, map_slot_count(map->cap), key)];
    return found ? found - 1 : map->len;
}

void map_put(MapBuilder *map, Value key, Value value) {
    if (map->failed)
        return;
    size_t at = position_of(map, key);
    if (at < map->len) {
        map->members[at].value = value;
        return;
    }
    if (!value_exists(value))
        return;
    if (map->len == map->cap && !grow_map(map)) {
        map->failed = true;
        return;
    }
    if (map->slots)
        map->slots[map_probe(map->members, map->slots, map_slot_count(map->cap), key)] =
            (uint32_t)map->len + 1;
    map->members[map->len++] = (Member){key, value};
}

MapBuilder map_builder_from(Arena *arena, Value map) {
    MapBuilder builder = {.arena = arena};
    for (size_t i = 0; i < value_member_count(map); i++)
        map_put(&builder, map.members[i].key, map.members[i].value);
    return builder;
}

Value map_find(const MapBuilder *map, Value key) {
    size_t at = position_of(map, key);
    return at < map->len ? map->members[at].value : NO_VALUE;
}

Value map_finish(const MapBuilder *map) {
    return map->failed ? NO_VALUE : value_map(map->arena, map->members, map->len);
}

#include "k8s/schema/items.h"

#include "base/hash.h"

// Up to this many items, comparing is cheaper than hashing.
#define SHORT_LIST 4

Value items_key(const SchemaType *list_type, Value item, size_t index) {
    Member key = list_type->keys.members[index];
    Value value = value_get(item, value_str(key.key));
    return value_exists(value) || !value_is_set(key.value) ? value : key.value;
}

// Whether two items have the same identity. The list must not be atomic.
static bool items_match(const SchemaType *list_type, Value a, Value b) {
    if (list_type->list_kind == LIST_SET)
        return value_equal(a, b);
    for (size_t i = 0; i < value_member_count(list_type->keys); i++) {
        Value left = items_key(list_type, a, i), right = items_key(list_type, b, i);
        if ((value_exists(left) || value_exists(right)) && !value_equal(left, right))
            return false;
    }
    return true;
}

Value items_earlier(const SchemaType *list_type, Value before, Value after, size_t index) {
    // After a mutation, most items are as far from the start or from the end of the list as before.
    size_t from_end = after.len - index, count = value_item_count(before);
    Value item = after.items[index];
    Value candidates[] = {value_at(before, index),
                          from_end <= count ? before.items[count - from_end] : NO_VALUE};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        if (value_same(candidates[i], item))
            return item;
    }
    if (list_type->list_kind != LIST_KEYED)
        return count == after.len ? candidates[0] : NO_VALUE;
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        if (value_exists(candidates[i]) && items_match(list_type, candidates[i], item))
            return candidates[i];
    }
    return NO_VALUE;
}

static uint64_t hash_identity(const SchemaType *list_type, Value item) {
    if (list_type->list_kind == LIST_SET)
        return value_hash(item);
    uint64_t hash = 0;
    for (size_t i = 0; i < value_member_count(list_type->keys); i++)
        hash = hash_combine(hash, value_hash(items_key(list_type, item, i)));
    return hash;
}

bool items_index(Arena *arena, const SchemaType *list_type, Value list, ItemIndex *out) {
    *out = (ItemIndex){list_type, list};
    if (value_item_count(list) <= SHORT_LIST)
        return true;
    size_t size = 16;
    while (size < 2 * value_item_count(list))
        size *= 2;
    out->mask = size - 1;
    out->slots = ARENA_NEW(arena, uint32_t, size);
    return out->slots != NULL;
}

// The slot of the item with this identity, or else the free slot where that item belongs.
static uint32_t *find_slot(const ItemIndex *index, Value item) {
    size_t at = hash_identity(index->list_type, item) & index->mask;
    while (index->slots[at] &&
           !items_match(index->list_type, index->list.items[index->slots[at] - 1], item))
        at = (at + 1) & index->mask;
    return &index->slots[at];
}

Value items_find(const ItemIndex *index, Value item) {
    if (index->slots) {
        uint32_t slot = *find_slot(index, item);
        return slot ? index->list.items[slot - 1] : NO_VALUE;
    }
    for (size_t i = 0; i < index->count; i++) {
        if (items_match(index->list_type, index->list.items[i], item))
            return index->list.items[i];
    }
    return NO_VALUE;
}

bool items_add_next(ItemIndex *index) {
    Value item = index->list.items[index->count];
    uint32_t *slot = index->slots ? find_slot(index, item) : NULL;
    bool is_first = slot ? *slot == 0 : !value_exists(items_find(index, item));
    index->count++;
    if (slot && is_first)
        *slot = (uint32_t)index->count;
    return is_first;
}

bool items_index_all(Arena *arena, const SchemaType *list_type, Value list, ItemIndex *out) {
    if (!items_index(arena, list_type, list, out))
        return false;
    while (out->count < value_item_count(list))
        items_add_next(out);
    return true;
}

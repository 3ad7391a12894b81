// k8s/schema/items.h: identifies the items of a set by their value, and those of a keyed list by
// their key fields, and indexes them by that identity.
#pragma once

#include "k8s/schema/type.h"

// The value of a list's `index`th key field in `item`, or its default. Absent if it has neither.
Value items_key(const SchemaType *list_type, Value item, size_t index);

// The item of `before`, a list, that most likely became item `index` of `after`. May be absent.
Value items_earlier(const SchemaType *list_type, Value before, Value after, size_t index);

typedef struct {
    const SchemaType *list_type;
    Value list;
    size_t count;    // how many of its items have been added
    uint32_t *slots; // 1 + an item's position; NULL for a short list, which is searched instead
    size_t mask;
} ItemIndex;

// Makes an index with no items added yet. False if the arena is full.
MUST_USE bool items_index(Arena *arena, const SchemaType *list_type, Value list, ItemIndex *out);

// Makes an index with all the items added. False if the arena is full.
MUST_USE bool items_index_all(Arena *arena, const SchemaType *list_type, Value list,
                              ItemIndex *out);

// Adds the list's next item, and says whether it is the first with its identity.
bool items_add_next(ItemIndex *index);

// The added item with the identity of `item`, or absent.
Value items_find(const ItemIndex *index, Value item);

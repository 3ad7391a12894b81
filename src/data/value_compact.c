#include "data/value_compact.h"

#include "data/map_index.h"

// Nodes fill the block from the front and text from the back, so that neither needs padding.
typedef struct {
    char *front, *back;
} CompactBlock;

static size_t map_size(Value map) {
    return map.len * sizeof(Member) + map_slot_count(map.len) * sizeof(uint32_t);
}

size_t value_compact_size(Value value) {
    if (value.kind == VALUE_STRING)
        return value.len;
    if (value.kind == VALUE_DOUBLE && value.len)
        return sizeof(DoubleWithText) + value.len;
    size_t size = value.kind == VALUE_MAP ? map_size(value) : 0;
    for (size_t i = 0; i < value_item_count(value); i++)
        size += sizeof(Value) + value_compact_size(value.items[i]);
    for (size_t i = 0; i < value_member_count(value); i++)
        size +=
            value_compact_size(value.members[i].key) + value_compact_size(value.members[i].value);
    return size;
}

static void *put_nodes(CompactBlock *block, const void *nodes, size_t size) {
    char *copy = block->front;
    block->front += size;
    return size ? memcpy(copy, nodes, size) : copy;
}

static const char *put_text(CompactBlock *block, const char *text, size_t size) {
    block->back -= size;
    return size ? memcpy(block->back, text, size) : "";
}

// Copies what *value points to into the block, and repoints *value at the copy. *value itself is
// either the root or already in the block.
static void move_in(CompactBlock *block, Value *value) {
    if (value->kind == VALUE_STRING) {
        value->chars = put_text(block, value->chars, value->len);
    } else if (value->kind == VALUE_DOUBLE && value->len) {
        DoubleWithText *with_text = put_nodes(block, value->double_with_text, sizeof *with_text);
        with_text->text = put_text(block, with_text->text, value->len);
        value->double_with_text = with_text;
    } else if (value->kind == VALUE_LIST) {
        Value *items = put_nodes(block, value->items, value->len * sizeof *items);
        for (size_t i = 0; i < value->len; i++)
            move_in(block, &items[i]);
        value->items = items;
    } else if (value->kind == VALUE_MAP) {
        Member *members = put_nodes(block, value->members, map_size(*value));
        for (size_t i = 0; i < value->len; i++) {
            move_in(block, &members[i].key);
            move_in(block, &members[i].value);
        }
        value->members = members;
    }
}

Value value_compact_copy(void *memory, size_t size, Value value) {
    move_in(&(CompactBlock){memory, (char *)memory + size}, &value);
    return value;
}

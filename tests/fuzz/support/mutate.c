#include "support/mutate.h"

#include "data/build.h"
#include "data/documents.h"
#include "data/json.h"
#include "support/random.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

#define MAX_NODES 2000
#define MAX_GROWTH 32

typedef struct {
    Arena *arena;
    Random random;
    VEC(Member) nodes; // each with the key that it stands under, if any; parents come first
    size_t countdown;  // to the node that changes
} Mutation;

static bool gather(Mutation *mutation, Value key, Value value) {
    bool fits = mutation->nodes.len < MAX_NODES &&
                VEC_PUSH(mutation->arena, &mutation->nodes, (Member){key, value});
    for (size_t i = 0; fits && i < value_item_count(value); i++)
        fits = gather(mutation, NO_VALUE, value.items[i]);
    for (size_t i = 0; fits && i < value_member_count(value); i++)
        fits = gather(mutation, value.members[i].key, value.members[i].value);
    return fits;
}

static Value mutated_string(Arena *arena, Str text) {
    uint8_t *bytes = ARENA_RAW(arena, uint8_t, text.len + MAX_GROWTH);
    if (!bytes)
        return NO_VALUE;
    memcpy(bytes, str_chars(text), text.len);
    size_t len = LLVMFuzzerMutate(bytes, text.len, text.len + MAX_GROWTH);
    return value_string((Str){(const char *)bytes, len});
}

// Absent removes the node.
static Value changed(Mutation *mutation, Value value) {
    Arena *arena = mutation->arena;
    Member other = mutation->nodes.items[random_below(&mutation->random, mutation->nodes.len)];
    switch (random_below(&mutation->random, 8)) {
    case 0:
        return NO_VALUE;
    case 1:
        return other.value;
    case 2:
        return random_value(&mutation->random, 1);
    default:
        break;
    }
    if (value.kind == VALUE_STRING)
        return mutated_string(arena, value_str(value));
    if (value.kind == VALUE_MAP) {
        Value key = value_exists(other.key) ? other.key : mutated_string(arena, STR(""));
        return value_with(arena, value, value_str(key), other.value);
    }
    ListBuilder longer = {.arena = arena};
    for (size_t i = 0; i < value_item_count(value); i++)
        list_add(&longer, value.items[i]);
    list_add(&longer, value_item_count(value) ? value.items[0] : other.value);
    return value.kind == VALUE_LIST ? list_finish(&longer) : random_number(&mutation->random);
}

static Value rebuilt(Mutation *mutation, Value value) {
    if (mutation->countdown-- == 0)
        return changed(mutation, value);
    ListBuilder list = {.arena = mutation->arena};
    MapBuilder map = {.arena = mutation->arena};
    for (size_t i = 0; i < value_item_count(value); i++) {
        Value item = rebuilt(mutation, value.items[i]);
        if (value_exists(item))
            list_add(&list, item);
    }
    for (size_t i = 0; i < value_member_count(value); i++)
        map_put(&map, value.members[i].key, rebuilt(mutation, value.members[i].value));
    if (!value_is_collection(value))
        return value;
    return value.kind == VALUE_LIST ? list_finish(&list) : map_finish(&map);
}

// Empty if there is nothing to change.
static Str mutated_text(Arena *arena, Str text, unsigned seed) {
    Mutation mutation = {arena, {arena, seed}};
    NodeVec documents = {0};
    Diag diag = {0};
    if (random_below(&mutation.random, 8) == 0 ||
        !documents_read(arena, STR(""), text, DOCUMENTS_AS_WRITTEN, &documents, &diag) ||
        documents.len == 0)
        return STR("");
    for (size_t i = 0; i < documents.len; i++)
        if (!gather(&mutation, NO_VALUE, documents.items[i].value))
            return STR("");
    mutation.countdown = random_below(&mutation.random, mutation.nodes.len);
    Buf out = buf_in(arena);
    for (size_t i = 0; i < documents.len; i++) {
        json_write(&out, rebuilt(&mutation, documents.items[i].value), JSON_COMPACT);
        buf_add_char(&out, '\n');
    }
    return buf_str(&out);
}

size_t mutate_documents(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    Arena arena = arena_make(16 * MIB);
    Str text = mutated_text(&arena, (Str){(const char *)data, size}, seed);
    bool fits = text.len > 0 && text.len <= max_size;
    if (fits)
        memcpy(data, text.ptr, text.len);
    arena_free(&arena);
    return fits ? text.len : LLVMFuzzerMutate(data, size, max_size);
}

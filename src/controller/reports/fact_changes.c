#include "controller/reports/fact_changes.h"

#include "base/hash.h"

#define MAX_MEMORY (16 * MIB)

static uint64_t hash_kind(Gvk kind) {
    return hash_combine(hash_str(kind.group), hash_str(kind.kind));
}

static Value key_of_kind(Gvk kind) {
    return value_int((int64_t)hash_kind(kind));
}

static Value key_of_objects(Gvk kind, Str namespace_name, Str name) {
    uint64_t place = hash_combine(hash_str(namespace_name), hash_str(name));
    return value_int((int64_t)hash_combine(hash_kind(kind), place));
}

void fact_reads_add(MapBuilder *reads, Gvk kind, Str namespace_name, Str name) {
    map_put(reads, key_of_kind(kind), value_null());
    map_put(reads, key_of_objects(kind, namespace_name, name), value_null());
}

Value fact_reads_finish(const MapBuilder *reads) {
    ListBuilder list = {.arena = reads->arena};
    for (size_t i = 0; i < reads->len; i++)
        list_add(&list, reads->members[i].key);
    return value_unless_empty(list_finish(&list));
}

void fact_changes_add(FactChanges *changes, Gvk kind, Str key) {
    MapBuilder *sequences = &changes->sequences;
    if (!sequences->arena) {
        changes->arena = arena_make(MAX_MEMORY);
        sequences->arena = &changes->arena;
    }
    Value sequence = value_int((int64_t)++changes->sequence);
    Str namespace_name, name;
    if (!str_cut(key, '/', &namespace_name, &name)) {
        name = key;
        namespace_name = STR("");
    }
    if (key.len == 0 || sequences->len >= MAX_FACT_CHANGES) {
        map_put(sequences, key_of_kind(kind), sequence);
    } else {
        map_put(sequences, key_of_objects(kind, namespace_name, name), sequence);
        map_put(sequences, key_of_objects(kind, namespace_name, STR("")), sequence);
        map_put(sequences, key_of_objects(kind, STR(""), STR("")), sequence);
    }
}

bool fact_changes_is_empty(const FactChanges *changes) {
    return !changes->sequences.arena;
}

bool fact_changes_affect(const FactChanges *changes, Value reads, uint64_t read_at) {
    for (size_t i = 0; i < value_item_count(reads); i++) {
        int64_t changed_at = value_int_or(map_find(&changes->sequences, reads.items[i]), 0);
        if (changes->arena.exhausted || (uint64_t)changed_at > read_at)
            return true;
    }
    return false;
}

void fact_changes_clear(FactChanges *changes) {
    arena_free(&changes->arena);
    *changes = (FactChanges){.sequence = changes->sequence};
}

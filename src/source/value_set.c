#include "source/value_set.h"

#include "data/json.h"

#include <stdlib.h>

void value_set_add(ValueSet *set, Value value) {
    Buf text = buf_in(set->by_text.arena);
    json_write(&text, value, JSON_GO);
    map_put(&set->by_text, value_string(buf_str(&text)), value);
}

void value_set_add_all(ValueSet *set, Value list) {
    for (size_t i = 0; i < value_item_count(list); i++)
        value_set_add(set, list.items[i]);
}

static Value values_of(Arena *arena, const Member *members, size_t count) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        list_add(&list, members[i].value);
    return list_finish(&list);
}

Value value_set_list(const ValueSet *set) {
    return values_of(set->by_text.arena, set->by_text.members, set->by_text.len);
}

Value value_set_sorted(const ValueSet *set) {
    size_t count = set->by_text.len;
    Member *members = ARENA_RAW(set->by_text.arena, Member, count);
    if (!members)
        return NO_VALUE;
    for (size_t i = 0; i < count; i++)
        members[i] = set->by_text.members[i];
    qsort(members, count, sizeof *members, member_compare_keys);
    return values_of(set->by_text.arena, members, count);
}

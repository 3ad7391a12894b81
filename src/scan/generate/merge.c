#include "scan/generate/merge.h"

#include "data/json.h"
#include "scan/generate/labels.h"

Value generate_content(Arena *arena, Value object) {
    static const char *const kept[] = {"labels", "annotations", "ownerReferences", "finalizers"};
    MapBuilder metadata = {.arena = arena}, content = map_builder_from(arena, object);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        map_set(&metadata, kept[i],
                value_unless_empty(value_field(value_field(object, "metadata"), kept[i])));
    map_set(&content, "metadata", map_finish(&metadata));
    map_set(&content, "status", NO_VALUE);
    return map_finish(&content);
}

bool generate_covers(Value stored, Value desired) {
    if (!value_exists(stored))
        return !value_is_set(desired) || (value_is_collection(desired) && desired.len == 0);
    if (stored.kind != desired.kind || !value_is_collection(desired))
        return value_equal(stored, desired);
    size_t found = 0;
    if (desired.kind == VALUE_LIST) {
        for (size_t i = 0; i < stored.len && found < desired.len; i++)
            found += generate_covers(stored.items[i], desired.items[found]);
        return found == desired.len;
    }
    while (found < desired.len && generate_covers(value_find(stored, desired.members[found].key),
                                                  desired.members[found].value))
        found++;
    return found == desired.len;
}

static Value own_part(Arena *arena, Value own, const char *prefix, Str name) {
    return value_member_count(own) ? value_get(own, str_concat(arena, str_from(prefix), name))
                                   : NO_VALUE;
}

// `desired` is absent for a field that only the stored object has. In `own`, an empty map stands
// for a value that was written whole.
static Value merge(Arena *arena, Value stored, Value desired, Value own) {
    bool is_whole = value_exists(own) && (value_member_count(own) == 0 || stored.kind != VALUE_MAP);
    if (is_whole)
        return desired;
    if (!value_exists(desired) && !value_exists(own))
        return stored;
    if (stored.kind != VALUE_MAP || (value_exists(desired) && desired.kind != VALUE_MAP))
        return generate_covers(stored, desired) ? stored : desired;
    MapBuilder merged = {.arena = arena};
    for (size_t i = 0; i < stored.len; i++) {
        Member member = stored.members[i];
        map_put(&merged, member.key,
                merge(arena, member.value, value_find(desired, member.key),
                      own_part(arena, own, "f:", value_str(member.key))));
    }
    for (size_t i = 0; i < value_member_count(desired); i++)
        if (!value_exists(value_find(stored, desired.members[i].key)))
            map_put(&merged, desired.members[i].key, desired.members[i].value);
    return value_exists(desired) ? map_finish(&merged) : value_unless_empty(map_finish(&merged));
}

Value generate_own_fields(Arena *arena, const GeneratedLabels *labels, Value stored) {
    Value writes = value_path(stored, "metadata.managedFields"), own = NO_VALUE;
    for (size_t i = 0; i < value_item_count(writes); i++) {
        Str manager = value_text(writes.items[i], "manager");
        Value fields = value_field(writes.items[i], "fieldsV1");
        if (str_is(manager, GENERATE_FIELD_MANAGER) ||
            str_is_one_of(manager, labels->field_managers))
            own = value_exists(own) ? merge(arena, own, fields, NO_VALUE) : fields;
    }
    return own;
}

// What managedFields call an item of `finalizers` or of `ownerReferences`.
static Value item_key(Arena *arena, Value item) {
    bool is_owner = item.kind == VALUE_MAP;
    Value key = is_owner ? MAP_OF(arena, FIELD("uid", value_field(item, "uid"))) : item;
    return value_string(str_concat(arena, is_owner ? STR("k:") : STR("v:"), json_text(arena, key)));
}

static Value merge_items(Arena *arena, Value stored, Value desired, Value own) {
    MapBuilder missing = {.arena = arena};
    for (size_t i = 0; i < value_item_count(desired); i++)
        map_put(&missing, item_key(arena, desired.items[i]), desired.items[i]);
    Value wanted = map_finish(&missing);
    MapBuilder items = {.arena = arena};
    for (size_t i = 0; i < value_item_count(stored); i++) {
        Value key = item_key(arena, stored.items[i]);
        if (value_exists(value_find(wanted, key)) || !value_exists(value_find(own, key)))
            map_put(&items, key, stored.items[i]);
    }
    for (size_t i = 0; i < value_member_count(wanted); i++)
        map_put(&items, wanted.members[i].key, wanted.members[i].value);
    ListBuilder list = {.arena = arena};
    Value merged = map_finish(&items);
    for (size_t i = 0; i < value_member_count(merged); i++)
        list_add(&list, merged.members[i].value);
    return value_unless_empty(list_finish(&list));
}

// An update that has no managedFields leaves them to the API server.
static Value with_merged_metadata(Arena *arena, Value body, Value stored, Value desired,
                                  Value own) {
    static const char *const keys[] = {"labels", "annotations", "ownerReferences", "finalizers"};
    Value has = value_field(stored, "metadata"), wants = value_field(desired, "metadata");
    MapBuilder metadata = map_builder_from(arena, has);
    map_set(&metadata, "managedFields", NO_VALUE);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        Value own_keys = own_part(arena, value_field(own, "f:metadata"), "f:", str_from(keys[i]));
        map_set(&metadata, keys[i],
                (i < 2 ? merge : merge_items)(arena, value_field(has, keys[i]),
                                              value_field(wants, keys[i]),
                                              value_unless_empty(own_keys)));
    }
    body = value_with(arena, body, STR("status"), value_field(stored, "status"));
    return value_with(arena, body, STR("metadata"), map_finish(&metadata));
}

Value generate_replace(Arena *arena, Value stored, Value desired, Value own_fields) {
    return with_merged_metadata(arena, desired, stored, desired, own_fields);
}

Value generate_merge(Arena *arena, Value stored, Value desired, Value own_fields) {
    return with_merged_metadata(arena, merge(arena, stored, desired, own_fields), stored, desired,
                                own_fields);
}

Value generate_keep_volatile(Arena *arena, Value stored, Value desired, Value stable) {
    if (!value_exists(stable))
        return value_exists(stored) ? stored : desired;
    if (desired.kind != VALUE_MAP || value_same(desired, stable))
        return desired;
    MapBuilder kept = {.arena = arena};
    for (size_t i = 0; i < desired.len; i++) {
        Value key = desired.members[i].key;
        map_put(&kept, key,
                generate_keep_volatile(arena, value_find(stored, key), desired.members[i].value,
                                       value_find(stable, key)));
    }
    return map_finish(&kept);
}

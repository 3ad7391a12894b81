// k8s/schema/merge/three_way.c: the three-way merge of `kubectl apply`. For a custom resource
// kubectl sends a merge patch, which replaces every list; there the types below are NULL.
#include "data/build.h"
#include "k8s/schema/items.h"

static Value apply(Arena *arena, const SchemaType *type, Value last, Value own, Value live);

static Value apply_members(Arena *arena, const SchemaType *type, Value last, Value own,
                           Value live) {
    MapBuilder out = {.arena = arena};
    for (size_t i = 0; i < own.len; i++) {
        Member member = own.members[i];
        const SchemaType *inner = type ? type_of_member(type, value_str(member.key)) : NULL;
        if (value_is_set(member.value))
            map_put(&out, member.key,
                    apply(arena, inner, value_find(last, member.key), member.value,
                          value_find(live, member.key)));
    }
    for (size_t i = 0; i < live.len; i++) {
        Member member = live.members[i];
        if (!value_exists(value_find(own, member.key)) &&
            !value_exists(value_find(last, member.key)))
            map_put(&out, member.key, member.value);
    }
    return map_finish(&out);
}

static Value apply_items(Arena *arena, const SchemaType *type, Value last, Value own, Value live) {
    ItemIndex in_last, in_own, in_live;
    if (!items_index_all(arena, type, last, &in_last) ||
        !items_index_all(arena, type, own, &in_own) ||
        !items_index_all(arena, type, live, &in_live))
        return NO_VALUE;
    ListBuilder out = {.arena = arena};
    for (size_t i = 0; i < own.len; i++)
        list_add(&out, apply(arena, type->items, items_find(&in_last, own.items[i]), own.items[i],
                             items_find(&in_live, own.items[i])));
    for (size_t i = 0; i < live.len; i++)
        if (!value_exists(items_find(&in_own, live.items[i])) &&
            !value_exists(items_find(&in_last, live.items[i])))
            list_add(&out, live.items[i]);
    return list_finish(&out);
}

// In a Deployment's strategy kubectl keeps only the manifest's keys (retainKeys), so that a
// defaulted rollingUpdate is removed when the type becomes Recreate.
static bool retains_keys(const SchemaType *type, Value own) {
    return type && str_is(type->name, "apps.v1.DeploymentStrategy") &&
           str_is(value_text(own, "type"), "Recreate");
}

static Value apply(Arena *arena, const SchemaType *type, Value last, Value own, Value live) {
    if (own.kind == VALUE_MAP && live.kind == VALUE_MAP && !retains_keys(type, own))
        return apply_members(arena, type, last, own, live);
    if (own.kind == VALUE_LIST && live.kind == VALUE_LIST && type && type->list_kind != LIST_ATOMIC)
        return apply_items(arena, type, last, own, live);
    return own;
}

Value schema_three_way_merge(Arena *arena, const Schema *schema, Value last, Value manifest,
                             Value live) {
    return apply(arena, schema->go_type, last, manifest, live);
}

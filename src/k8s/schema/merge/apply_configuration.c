// k8s/schema/merge/apply_configuration.c: an ApplyConfiguration, merged as structured-merge-diff
// merges it.
#include "k8s/schema/edit.h"
#include "k8s/schema/items.h"
#include "k8s/schema/merge/type_check.h"

typedef struct {
    Arena *arena;
    bool is_custom;
    bool is_plain; // SCHEMA_MERGE_PLAIN
} SchemaMerger;

static Value merge(const SchemaMerger *merger, const SchemaType *type, Value old, Value patch);

// Two kinds of nil list, told apart by address. PRUNED_LIST is pruned when the object is read.
static const Value markers[2];
#define NIL_LIST value_list(&markers[0], 0)
#define PRUNED_LIST value_list(&markers[1], 0)

Value schema_nil_list(void) {
    return NIL_LIST;
}

bool schema_is_nil_list(Value value) {
    return value_same(value, NIL_LIST) || value_same(value, PRUNED_LIST);
}

Value schema_end_nil_lists(Arena *arena, Value value, bool prune) {
    if (schema_is_nil_list(value))
        return prune && value_same(value, PRUNED_LIST) ? NO_VALUE : value_null();
    if (value.kind == VALUE_LIST) {
        ListEdit edit = {arena, value};
        for (size_t i = 0; i < value.len; i++)
            edit_item(&edit, i, schema_end_nil_lists(arena, value.items[i], prune));
        return edit_list_result(&edit);
    }
    MapEdit edit = {arena, value};
    for (size_t i = 0; i < value_member_count(value); i++) {
        Member member = value.members[i];
        edit_member(&edit, member.key, member.value,
                    schema_end_nil_lists(arena, member.value, prune));
    }
    return edit_map_result(&edit);
}

// What to write for a nil list in the patch. In-tree, it is validated as an empty list and stored
// as null, which is pruned when the object is read. A null from a webhook would fail validation, so
// the member is left out wherever that is equally valid.
static Value written_nil_list(const SchemaMerger *merger, const SchemaType *holder, Str key) {
    const SchemaType *type = type_of_member(holder, key);
    if (!merger->is_custom)
        return value_null();
    if (!type || type->shape != SHAPE_LIST || type->nullable)
        return NIL_LIST;
    const SchemaField *field = type_field(holder, key);
    if (type->needs_items || (field && field->required))
        return value_list(NULL, 0);
    return value_exists(type->default_value) ? NO_VALUE : PRUNED_LIST;
}

// `old` is NO_VALUE for a map that is written whole.
static Value merge_members(const SchemaMerger *merger, const SchemaType *type, Value old,
                           Value patch) {
    MapEdit edit = {merger->arena, value_exists(old) ? old : patch};
    for (size_t i = 0; i < value_member_count(patch); i++) {
        Member member = patch.members[i];
        Str key = value_str(member.key);
        const SchemaType *inner = type_of_member(type, key);
        Value before = value_get(old, key);
        Value after = merge(merger, inner ? inner : &type_deduced, before, member.value);
        if (after.kind == VALUE_NULL && value_same(member.value, NIL_LIST))
            after = written_nil_list(merger, type, key);
        edit_member(&edit, member.key, value_get(edit.original, key), after);
    }
    return edit_map_result(&edit);
}

// Converts a part of the patch that replaces what the object had.
static Value as_written(const SchemaMerger *merger, const SchemaType *type, Value patch) {
    if (value_same(patch, NIL_LIST))
        return merger->is_plain ? value_list(NULL, 0) : value_null();
    if (patch.kind != VALUE_LIST)
        return merge_members(merger, type, NO_VALUE, patch);
    ListEdit edit = {merger->arena, patch};
    for (size_t i = 0; i < patch.len; i++)
        edit_item(&edit, i,
                  as_written(merger, type->items ? type->items : &type_opaque, patch.items[i]));
    return edit_list_result(&edit);
}

// Indexes the items of `list`, and in *repeated those whose key an earlier item has.
static bool index_items(Arena *arena, const SchemaType *type, Value list, ItemIndex *all,
                        ItemIndex *repeated) {
    ListBuilder repeats = {.arena = arena};
    if (!items_index(arena, type, list, all))
        return false;
    for (size_t i = 0; i < list.len; i++)
        if (!items_add_next(all))
            list_add(&repeats, list.items[i]);
    return items_index_all(arena, type, list_finish(&repeats), repeated);
}

// The patch's items keep the patch's order. Each is preceded by the items that only the object has,
// up to the next item of both lists that has yet to be written. Several items of the object
// that have the key of an item of the patch are replaced by that item, and not merged with it.
static Value merge_items(const SchemaMerger *merger, const SchemaType *type, Value old,
                         Value patch) {
    Arena *arena = merger->arena;
    ItemIndex in_old, repeated, in_patch;
    Value *partners = ARENA_RAW(arena, Value, patch.len);
    if (!partners || !index_items(arena, type, old, &in_old, &repeated) ||
        !items_index_all(arena, type, patch, &in_patch))
        return NO_VALUE;
    for (size_t i = 0; i < patch.len; i++)
        partners[i] = items_find(&in_old, patch.items[i]);

    ListBuilder out = {.arena = arena};
    size_t old_at = 0, shared_at = 0;
    for (size_t i = 0; i <= patch.len; i++) {
        shared_at = size_max(shared_at, i);
        while (shared_at < patch.len && !value_exists(partners[shared_at]))
            shared_at++;
        for (; old_at < old.len; old_at++) {
            Value item = old.items[old_at];
            if (shared_at < patch.len && value_same(item, partners[shared_at]))
                break;
            if (!value_exists(items_find(&in_patch, item)))
                list_add(&out, item);
        }
        if (i == patch.len)
            break;
        bool is_repeated = value_exists(items_find(&repeated, patch.items[i]));
        list_add(&out,
                 merge(merger, type->items, is_repeated ? NO_VALUE : partners[i], patch.items[i]));
    }

    Value merged = list_finish(&out);
    bool is_unchanged = value_item_count(merged) == old.len;
    for (size_t i = 0; is_unchanged && i < old.len; i++)
        is_unchanged = value_same(merged.items[i], old.items[i]);
    return is_unchanged ? old : merged;
}

static Value merge(const SchemaMerger *merger, const SchemaType *type, Value old, Value patch) {
    // A null in the patch leaves a mergeable map or list unchanged, unless that is empty.
    bool is_mergeable = patch.kind == old.kind || patch.kind == VALUE_NULL;
    if (is_mergeable && value_member_count(old) > 0 && !type->atomic)
        return merge_members(merger, type, old, patch);
    if (is_mergeable && value_item_count(old) > 0 && type->list_kind != LIST_ATOMIC)
        return value_item_count(patch) > 0 ? merge_items(merger, type, old, patch) : old;
    Value written = as_written(merger, type, patch);
    return value_equal(old, written) ? old : written;
}

bool schema_merge(Arena *arena, const Schema *schema, Value object, Value patch, Value *out,
                  Diag *diag) {
    return schema_merge_with(arena, schema, object, patch, 0, out, diag);
}

bool schema_merge_with(Arena *arena, const Schema *schema, Value object, Value patch,
                       unsigned flags, Value *out, Diag *diag) {
    if (schema->root->unpublished) {
        Gvk gvk = gvk_of(object);
        return diag_fail(diag, NO_SPAN,
                         "failed to convert patch object to typed object: no corresponding type "
                         "for %.*s/%.*s, Kind=%.*s",
                         STR_ARG(gvk.group), STR_ARG(gvk.version), STR_ARG(gvk.kind));
    }
    // The API server ignores the patch's apiVersion and kind, and uses the object's.
    MapEdit edit = {arena, patch};
    edit_member(&edit, value_cstr("apiVersion"), value_field(patch, "apiVersion"), NO_VALUE);
    edit_member(&edit, value_cstr("kind"), value_field(patch, "kind"), NO_VALUE);
    patch = edit_map_result(&edit);
    if (!type_check_for_merge(arena, schema, object, patch, flags, diag))
        return false;
    SchemaMerger merger = {arena, !schema->go_type, flags & SCHEMA_MERGE_PLAIN};
    *out = merge(&merger, schema->root, object, patch);
    return !arena->exhausted || diag_no_memory(diag);
}

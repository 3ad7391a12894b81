#include "offline/dry_run/manifest_edit.h"

#include "data/build.h"
#include "k8s/kinds.h"
#include "k8s/schema/defaults/defaults.h"

#define SECRET_TYPE "core.v1.Secret"

// The admission plugins append to these lists even when the manifest sets them. Any other list gets
// its default only while it is empty, so a change to it must write the whole list.
static const Str appended_lists[] = {STR_INIT("tolerations"), STR_INIT("volumes"),
                                     STR_INIT("volumeMounts"), STR_INIT("finalizers"),
                                     STR_INIT("taints")};

static Value replay(Arena *arena, Str key, Value written, Value before, Value after);

static Value replay_members(Arena *arena, Value written, Value before, Value after) {
    MapBuilder out = {.arena = arena};
    for (size_t i = 0; i < value_member_count(written); i++) {
        Member own = written.members[i];
        Value now = value_find(after, own.key);
        Value value =
            replay(arena, value_str(own.key), own.value, value_find(before, own.key), now);
        if (value_exists(value))
            map_put(&out, own.key, value);
    }
    for (size_t i = 0; i < after.len; i++) {
        Member now = after.members[i];
        if (value_exists(value_find(written, now.key)))
            continue;
        Value value =
            replay(arena, value_str(now.key), NO_VALUE, value_find(before, now.key), now.value);
        if (value_exists(value))
            map_put(&out, now.key, value);
    }
    return out.len == 0 && written.kind != VALUE_MAP ? written : map_finish(&out);
}

// ---- Lists ----

// Whether `full` could be `written` after defaulting. Only scalar members are compared, because the
// API server may have reformatted nested values such as quantities.
static bool resembles(Value written, Value full) {
    if (written.kind != VALUE_MAP || full.kind != VALUE_MAP)
        return value_equal(written, full);
    for (size_t i = 0; i < written.len; i++) {
        Value own = written.members[i].value, other = value_find(full, written.members[i].key);
        bool is_plain =
            value_is_set(own) && !value_is_collection(own) && !value_equal(own, value_cstr(""));
        if (is_plain && (value_exists(other) || own.kind == VALUE_STRING) &&
            !value_equal(own, other))
            return false;
    }
    return true;
}

// For each item of `before`, gives the manifest's item that it came from. The entry is absent for
// an item that a default or a plugin added.
static Value *pair_written(Arena *arena, Value written, Value before) {
    Value *paired = ARENA_NEW(arena, Value, before.len);
    size_t next = 0, count = value_item_count(written);
    for (size_t i = 0; paired && i < before.len && next < count; i++) {
        bool must = before.len - i <= count - next;
        if (must || resembles(written.items[next], before.items[i]))
            paired[i] = written.items[next++];
    }
    return paired;
}

// An item is identified by its name or, if it has none, by its whole content.
static Value identity_of(Value item) {
    Value name = value_field(item, "name");
    return value_int((int64_t)value_hash(name.kind == VALUE_STRING ? name : item));
}

// Finds the item of `before` that an item of `after` came from. Unlike the ItemIndex of k8s/schema,
// it needs no schema, and several items may have the same identity.
typedef struct {
    MapBuilder first; // from an identity to the first item of `before` with it that is not taken
    size_t *next;     // for each item, the next with its identity, or SIZE_MAX
    bool *taken;
} OriginIndex;

static bool index_origins(Arena *arena, Value before, OriginIndex *out) {
    *out = (OriginIndex){
        {.arena = arena}, ARENA_RAW(arena, size_t, before.len), ARENA_NEW(arena, bool, before.len)};
    for (size_t i = before.len; out->next && i-- > 0;) {
        Value identity = identity_of(before.items[i]), later = map_find(&out->first, identity);
        out->next[i] = value_exists(later) ? (size_t)later.integer : SIZE_MAX;
        map_put(&out->first, identity, value_int((int64_t)i));
    }
    return !arena->exhausted;
}

static size_t take_origin(OriginIndex *index, Value item) {
    Value identity = identity_of(item), first = map_find(&index->first, identity);
    size_t at = value_exists(first) ? (size_t)first.integer : SIZE_MAX;
    if (at != SIZE_MAX) {
        index->taken[at] = true;
        map_put(&index->first, identity, value_int((int64_t)index->next[at]));
    }
    return at;
}

// For each item of `after`, gives its index in `before`, or SIZE_MAX if the item is new.
static size_t *pair_changed(Arena *arena, Value before, Value after) {
    OriginIndex index;
    size_t *from = ARENA_RAW(arena, size_t, after.len);
    if (!index_origins(arena, before, &index))
        return NULL;
    for (size_t i = 0; i < after.len; i++)
        from[i] = take_origin(&index, after.items[i]);
    // An edited or renamed item has a new identity, so pair it by position: it follows the same
    // item as before.
    for (size_t i = 0, next = 0; i < after.len; i++) {
        if (from[i] == SIZE_MAX && next < before.len && !index.taken[next]) {
            from[i] = next;
            index.taken[next] = true;
        }
        next = from[i] == SIZE_MAX ? next : from[i] + 1;
    }
    return from;
}

static Value replay_items(Arena *arena, Value written, Value before, Value after) {
    const Value *paired = pair_written(arena, written, before);
    const size_t *from = pair_changed(arena, before, after);
    ListBuilder out = {.arena = arena};
    for (size_t i = 0; paired && from && i < after.len; i++) {
        Value item = after.items[i];
        if (from[i] != SIZE_MAX && value_exists(paired[from[i]]))
            list_add(&out, replay(arena, STR(""), paired[from[i]], before.items[from[i]], item));
        else if (from[i] == SIZE_MAX || !value_equal(before.items[from[i]], item))
            list_add(&out, item);
    }
    return out.len == 0 && written.kind != VALUE_LIST ? written : list_finish(&out);
}

static bool is_appended_to(Str key) {
    for (size_t i = 0; i < COUNT_OF(appended_lists); i++)
        if (str_eq(key, appended_lists[i]))
            return true;
    return false;
}

static bool has_lost_member(Value before, Value after) {
    for (size_t i = 0; i < before.len; i++)
        if (!value_exists(value_find(after, before.members[i].key)))
            return true;
    return false;
}

// `written`, `before`, `after` and the result may each be absent.
static Value replay(Arena *arena, Str key, Value written, Value before, Value after) {
    if (value_same(before, after) || arena->exhausted)
        return written;
    // To remove a member from a map that is entirely a default, the manifest must spell out the
    // other members.
    if (before.kind == VALUE_MAP && after.kind == VALUE_MAP &&
        (written.kind == VALUE_MAP || !has_lost_member(before, after)))
        return replay_members(arena, written, before, after);
    // This list holds no defaults, so skip the pairing, which would hash nested lists again at
    // every level.
    if (before.kind == VALUE_LIST && value_same(written, before))
        return value_equal(before, after) ? written : after;
    if (before.kind == VALUE_LIST && after.kind == VALUE_LIST &&
        (value_item_count(written) > 0 || is_appended_to(key)))
        return replay_items(arena, written, before, after);
    return value_equal(before, after) ? written : after;
}

// The API server merges stringData into data, and stringData wins. So remove an entry from
// stringData once a mutation has changed it.
static Value replay_secret(Arena *arena, Value written, Value before, Value after) {
    const DefaultsRule *conversion = defaults_conversion_for(STR(SECRET_TYPE));
    before = conversion->apply(arena, before);
    after = conversion->apply(arena, after);
    Value plain = value_field(written, "stringData");
    MapBuilder kept = {.arena = arena};
    for (size_t i = 0; i < value_member_count(plain); i++) {
        Member entry = plain.members[i];
        if (value_equal(value_find(value_field(before, "data"), entry.key),
                        value_find(value_field(after, "data"), entry.key)))
            map_put(&kept, entry.key, entry.value);
    }
    written = replay(arena, STR(""), written, before, after);
    if (kept.len == value_member_count(plain))
        return written;
    return defaults_put(arena, written, "stringData", kept.len ? map_finish(&kept) : NO_VALUE);
}

Value manifest_replay_change(Arena *arena, Value written, Value before, Value after) {
    if (str_is(kinds_builtin_type(gvk_of(written)), SECRET_TYPE))
        return replay_secret(arena, written, before, after);
    return replay(arena, STR(""), written, before, after);
}

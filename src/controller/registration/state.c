#include "controller/registration/state.h"

#include "base/base64.h"
#include "controller/registration/requirement.h"
#include "data/json.h"
#include "data/selector.h"
#include "source/value_set.h"

#define FORMAT 1
#define MAX_RETIRED 16

// ---- The annotation ----

Record record_read(Arena *arena, Value configuration) {
    Value text =
        value_field(value_path(configuration, "metadata.annotations"), USHER_STATE_ANNOTATION);
    Value json;
    if (!json_parse_text(arena, value_str(text), &json, &(Diag){0}) ||
        !value_equal(value_field(json, "format"), value_int(FORMAT)))
        return (Record){0};
    return (Record){value_field(json, "groups"),  value_field(json, "retired"),
                    value_field(json, "config"),  value_field(json, "authorities"),
                    value_field(json, "version"), value_is_true(value_field(json, "cut"))};
}

RecordedGroupVec record_groups(Arena *arena, const Record *record) {
    RecordedGroupVec all = {0};
    for (size_t i = 0; i < value_member_count(record->groups); i++) {
        Member group = record->groups.members[i];
        (void)VEC_PUSH(arena, &all,
                       (RecordedGroup){value_str(group.key), group.value, record->version});
    }
    for (size_t i = 0; i < value_member_count(record->retired); i++) {
        Member group = record->retired.members[i];
        Value members = value_field(group.value, "members"), at = value_field(group.value, "at");
        ListBuilder claims = {.arena = arena};
        for (size_t j = 0; j < value_item_count(members); j++)
            list_add(&claims, MAP_OF(arena, FIELD("member", members.items[j])));
        if (at.kind == VALUE_INT && at.integer > 0)
            (void)VEC_PUSH(arena, &all,
                           (RecordedGroup){value_str(group.key), list_finish(&claims),
                                           value_field(group.value, "version"), at.integer});
    }
    return all;
}

static Value retire(Arena *arena, Value claims, Value version, int64_t now) {
    ListBuilder members = {.arena = arena};
    for (size_t i = 0; i < value_item_count(claims); i++)
        list_add(&members, value_string(claim_member(claims.items[i])));
    return MAP_OF(arena, FIELD("at", value_int(now)), FIELD("version", version),
                  FIELD("members", list_finish(&members)));
}

// The newest come first.
static Value retired_groups(Arena *arena, const Record *old, Value groups, int64_t now) {
    MapBuilder retired = {.arena = arena};
    for (size_t i = 0; i < value_member_count(old->groups); i++) {
        Member group = old->groups.members[i];
        if (!value_exists(value_find(groups, group.key)))
            map_put(&retired, group.key, retire(arena, group.value, old->version, now));
    }
    if (retired.len == 0)
        return old->retired;
    for (size_t i = 0; i < value_member_count(old->retired) && retired.len < MAX_RETIRED; i++) {
        Member group = old->retired.members[i];
        Value at = value_field(group.value, "at");
        if (at.kind == VALUE_INT && at.integer > now - RECORD_RETIRED_SECONDS &&
            !value_exists(map_find(&retired, group.key)))
            map_put(&retired, group.key, group.value);
    }
    return map_finish(&retired);
}

static Str text_of(Arena *arena, const Record *record) {
    return json_text(
        arena, MAP_OF(arena, FIELD("format", value_int(FORMAT)), FIELD("config", record->config),
                      FIELD("groups", record->groups), FIELD("version", record->version),
                      FIELD("retired", record->retired), FIELD("authorities", record->authorities),
                      FIELD("cut", record->is_cut ? value_bool(true) : NO_VALUE)));
}

static bool has_same_keys(Value a, Value b) {
    for (size_t i = 0; i < value_member_count(a); i++)
        if (!value_exists(value_find(b, a.members[i].key)))
            return false;
    return value_member_count(a) == value_member_count(b);
}

Str record_write(Arena *arena, const Record *old, Record next, int64_t now) {
    if (has_same_keys(old->groups, next.groups))
        next.version = old->version;
    next.retired = retired_groups(arena, old, next.groups, now);
    Str text = text_of(arena, &next);
    if (text.len > RECORD_MAX_SIZE) {
        next.retired = NO_VALUE;
        text = text_of(arena, &next);
    }
    if (text.len > RECORD_MAX_SIZE || next.is_cut)
        text = text_of(arena, &(Record){.authorities = next.authorities, .is_cut = true});
    return text;
}

// ---- The entries ----

static bool is_own(Value entry) {
    return str_has_suffix(value_text(entry, "name"), STR(USHER_WEBHOOK_SUFFIX));
}

Value record_own_entries(Arena *arena, Value configuration) {
    Value entries = value_field(configuration, "webhooks");
    ListBuilder own = {.arena = arena};
    for (size_t i = 0; i < value_item_count(entries); i++)
        if (is_own(entries.items[i]))
            list_add(&own, entries.items[i]);
    return list_finish(&own);
}

// An entry's name follows from its selectors, so any further term is somebody else's.
static bool has_more_terms(Arena *arena, Value found, Value wanted) {
    Value terms = claim_add_terms(arena, NO_VALUE, found);
    return selector_term_count(found) > selector_term_count(wanted) &&
           value_equal(terms, claim_add_terms(arena, terms, wanted));
}

static Value merge_entry(Arena *arena, Value found, Value wanted, Str *narrowed) {
    MapBuilder entry = map_builder_from(arena, found);
    map_set(&entry, "matchConditions", NO_VALUE);
    for (size_t i = 0; i < value_member_count(wanted); i++) {
        Member field = wanted.members[i];
        if (str_has_suffix(value_str(field.key), STR("Selector")) &&
            has_more_terms(arena, value_find(found, field.key), field.value))
            *narrowed = value_text(wanted, "name");
        else
            map_put(&entry, field.key, field.value);
    }
    return map_finish(&entry);
}

Value record_merge_entries(Arena *arena, Value configuration, Value wanted, Str ca_bundle,
                           Str *narrowed) {
    Value found = value_field(configuration, "webhooks");
    MapBuilder by_name = {.arena = arena};
    ListBuilder merged = {.arena = arena};
    Buf encoded = buf_in(arena);
    base64_encode(&encoded, ca_bundle);
    for (size_t i = 0; i < value_item_count(found); i++)
        map_put(&by_name, value_field(found.items[i], "name"), found.items[i]);
    for (size_t i = 0; i < value_item_count(wanted); i++) {
        Value entry = value_with_path(arena, wanted.items[i], "clientConfig.caBundle",
                                      value_string(buf_str(&encoded)));
        list_add(&merged, merge_entry(arena, map_find(&by_name, value_field(entry, "name")), entry,
                                      narrowed));
    }
    for (size_t i = 0; i < value_item_count(found); i++)
        if (!is_own(found.items[i]))
            list_add(&merged, found.items[i]);
    return list_finish(&merged);
}

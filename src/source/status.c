#include "source/status.h"

#include "data/build.h"
#include "data/json.h"
#include "k8s/object.h"

#include <stdlib.h>

const char *const status_done_fields[] = {"created", "updated", "deleted"};
const char *const status_previewed_fields[] = {"wouldCreate", "wouldUpdate", "wouldDelete"};

static int compare_entries(const void *left, const void *right) {
    const Value *a = left, *b = right;
    int order =
        ORDER(value_exists(value_field(*b, "problems")), value_exists(value_field(*a, "problems")));
    return order ? order : str_compare(value_text(*a, "key"), value_text(*b, "key"));
}

Value status_data_make(Arena *arena, Value entries, Value load_errors) {
    ListBuilder sorted = {.arena = arena};
    list_add_all(&sorted, entries);
    if (sorted.len > 0)
        qsort(sorted.items, sorted.len, sizeof(Value), compare_entries);
    size_t kept = 0, bytes = json_text(arena, load_errors).len;
    for (; kept < sorted.len; kept++) {
        bytes += json_text(arena, sorted.items[kept]).len;
        if (bytes > STATUS_MAX_BYTES)
            break;
    }
    Value omitted = kept < sorted.len ? value_int((int64_t)(sorted.len - kept)) : NO_VALUE;
    Buf text = buf_in(arena);
    json_write(&text,
               MAP_OF(arena, FIELD("policies", value_list(sorted.items, kept)),
                      FIELD("omittedPolicies", omitted),
                      FIELD("loadErrors", value_unless_empty(load_errors))),
               JSON_PRETTY);
    buf_add_char(&text, '\n');
    return MAP_OF(arena, FIELD(STATUS_DATA_KEY, value_string(buf_str(&text))));
}

bool status_read(Arena *arena, Value config_map, Value *out, Diag *diag) {
    *out = value_empty_map();
    if (!value_exists(config_map))
        return true;
    Value status;
    Str text = value_str(value_field(value_field(config_map, "data"), STATUS_DATA_KEY));
    if (!json_parse_text(arena, text, &status, diag))
        return diag_fail(
            diag, NO_SPAN, "the key " STATUS_DATA_KEY " of the ConfigMap %.*s/%.*s: %s",
            STR_ARG(object_namespace(config_map)), STR_ARG(object_name(config_map)), diag->message);
    Value entries = value_field(status, "policies");
    MapBuilder by_key = {.arena = arena};
    for (size_t i = 0; i < value_item_count(entries); i++)
        map_put(&by_key, value_string(value_text(entries.items[i], "key")), entries.items[i]);
    *out = map_finish(&by_key);
    return true;
}

static void add_count(Buf *out, const char *words, Value count) {
    if (value_int_or(count, 0) > 0)
        buf_printf(out, "%s%s %lld", out->len ? ", " : "", words, (long long)count.integer);
}

Str status_word_counts(Arena *arena, Value entry) {
    static const char *const would[] = {"would create", "would update", "would delete"};
    Buf text = buf_in(arena);
    for (size_t i = 0; i < STATUS_ACTION_COUNT; i++)
        add_count(&text, status_done_fields[i], value_field(entry, status_done_fields[i]));
    for (size_t i = 0; i < STATUS_ACTION_COUNT; i++)
        add_count(&text, would[i], value_field(entry, status_previewed_fields[i]));
    return buf_str(&text);
}

Value status_word_problems(Arena *arena, Value entry) {
    Value problems = value_field(entry, "problems");
    size_t shown = value_item_count(problems);
    ListBuilder lines = {.arena = arena};
    for (size_t i = 0; i < shown; i++)
        list_add(&lines, value_string(value_text(problems.items[i], "message")));
    int64_t count = value_int_or(value_field(entry, "problemCount"), 0);
    if (count > (int64_t)shown)
        list_add(&lines, value_string(str_format(arena, "the controller has %lld more problems",
                                                 (long long)(count - (int64_t)shown))));
    return list_finish(&lines);
}

#include "offline/dry_run/fill.h"

bool fill_has_item(Value list, const char *path, Str text) {
    for (size_t i = 0; i < value_item_count(list); i++)
        if (str_eq(value_text(list.items[i], path), text))
            return true;
    return false;
}

Value fill_append(Arena *arena, Value object, const char *path, Value item) {
    Value list = value_path(object, path);
    ListBuilder longer = {.arena = arena};
    for (size_t i = 0; i < value_item_count(list); i++)
        list_add(&longer, list.items[i]);
    list_add(&longer, item);
    return value_with_path(arena, object, path, list_finish(&longer));
}

Value fill_include(Arena *arena, Value object, const char *path, const char *text) {
    Value list = value_path(object, path);
    for (size_t i = 0; i < value_item_count(list); i++)
        if (str_is(value_str(list.items[i]), text))
            return object;
    return fill_append(arena, object, path, value_cstr(text));
}

Value fill_job_labels(Arena *arena, Value name) {
    return MAP_OF(arena, TEXT(JOB_UID_LABEL, PLACEHOLDER_UID),
                  FIELD("batch.kubernetes.io/job-name", name),
                  TEXT("controller-uid", PLACEHOLDER_UID), FIELD("job-name", name));
}

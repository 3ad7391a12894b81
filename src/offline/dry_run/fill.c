#include "offline/dry_run/fill.h"

#include "k8s/name_list.h"

Value fill_append(Arena *arena, Value object, const char *path, Value item) {
    ListBuilder longer = {.arena = arena};
    list_add_all(&longer, value_path(object, path));
    list_add(&longer, item);
    return value_with_path(arena, object, path, list_finish(&longer));
}

Value fill_include(Arena *arena, Value object, const char *path, const char *text) {
    if (name_list_has(value_path(object, path), str_from(text)))
        return object;
    return fill_append(arena, object, path, value_cstr(text));
}

Value fill_job_labels(Arena *arena, Value name) {
    return MAP_OF(arena, TEXT(JOB_UID_LABEL, PLACEHOLDER_UID),
                  FIELD("batch.kubernetes.io/job-name", name),
                  TEXT("controller-uid", PLACEHOLDER_UID), FIELD("job-name", name));
}

// Tells the updates that must not be blocked by an image which is in the cluster already.
#include "policy/dialect/kyverno/images/internal.h"

static bool is_lowered(Value before, Value after) {
    return before.kind == VALUE_INT && after.kind == VALUE_INT && after.integer < before.integer;
}

// Puts back the fields by which the update scales the workload down or suspends it.
static Value without_winding_down(Arena *arena, Value old, Value object) {
    static const char *const counts[] = {"spec.replicas", "spec.parallelism"};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (is_lowered(value_path(old, counts[i]), value_path(object, counts[i])))
            object = value_with_path(arena, object, counts[i], value_path(old, counts[i]));
    if (value_is_true(value_path(object, "spec.suspend")) &&
        !value_is_true(value_path(old, "spec.suspend")))
        object = value_with_path(arena, object, "spec.suspend", value_path(old, "spec.suspend"));
    return object;
}

// A policy may verify an image in any field, so all are compared, and not only the listed images.
static bool has_same_content(Arena *arena, Value old, Value object) {
    const Str keys[] = {STR("metadata"), STR("status")};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        object = value_with(arena, object, keys[i], value_get(old, keys[i]));
    return value_equal(old, object);
}

static bool is_same_at(Value old, Value object, const char *path) {
    return value_equal(value_unless_empty(value_path(old, path)),
                       value_unless_empty(value_path(object, path)));
}

ImageUpdate images_classify_update(const ImageRun *run) {
    Arena *arena = run->records.arena;
    Value old = image_run_old_object(run->evaluation), object = run->evaluation->inputs.object;
    if (!value_exists(old) || run->has_new_image)
        return UPDATE_OTHER;
    Value restored = without_winding_down(arena, old, object);
    if (!has_same_content(arena, old, restored))
        return UPDATE_OTHER;
    if (is_same_at(old, object, "metadata.labels") &&
        is_same_at(old, object, "metadata.annotations"))
        return UPDATE_HARMLESS;
    bool loses_finalizer = value_item_count(value_path(object, "metadata.finalizers")) <
                           value_item_count(value_path(old, "metadata.finalizers"));
    return loses_finalizer || !value_same(restored, object) ? UPDATE_WINDS_DOWN : UPDATE_RELABELS;
}

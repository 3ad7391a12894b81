#include "scan/generate/labels.h"

#include "base/number.h"
#include "data/scalar/names.h"
#include "data/value_digest.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"

#define DIGEST_DIGITS 12
#define MAX_LABEL_PREFIX 50 // with a hyphen and the digest, that makes the 63 bytes of a label

// The name itself if a label can hold it, or else its start and its digest. Kyverno fails to create
// the object then, so there is no form to keep to.
static Str label_value(Arena *arena, Str name) {
    if (!names_problem(NAME_LABEL_VALUE, name))
        return name;
    Str start = str_slice(name, 0, MAX_LABEL_PREFIX);
    while (names_problem(NAME_LABEL_VALUE, start))
        start.len--;
    return str_format(arena, "%.*s%s%.*s", STR_ARG(start), start.len ? "-" : "",
                      STR_ARG(value_digest(arena, value_string(name), DIGEST_DIGITS)));
}

// ---- Triggers ----

GenerateTrigger generate_trigger_of(Value trigger) {
    Gvk gvk = gvk_of(trigger);
    return (GenerateTrigger){.group = gvk.group,
                             .kind = gvk.kind,
                             .namespace_name = object_namespace(trigger),
                             .name = object_name(trigger)};
}

GenerateTrigger generate_labelled_trigger(Arena *arena, const GeneratedLabels *labels,
                                          Value object) {
    Str name = generate_label(object, labels->trigger_name);
    Str whole = value_str(object_annotation(object, GENERATE_TRIGGER_ANNOTATION));
    return (GenerateTrigger){.group = generate_label(object, labels->trigger_group),
                             .kind = generate_label(object, labels->trigger_kind),
                             .namespace_name = generate_label(object, labels->trigger_namespace),
                             .name = str_eq(label_value(arena, whole), name) ? whole : name};
}

Str generate_trigger_key(Arena *arena, GenerateTrigger trigger) {
    return str_format(arena, "%.*s/%.*s/%.*s/%.*s", STR_ARG(label_value(arena, trigger.group)),
                      STR_ARG(trigger.kind), STR_ARG(trigger.namespace_name),
                      STR_ARG(trigger.name));
}

GenerateTrigger generate_parse_trigger_key(Str key) {
    GenerateTrigger trigger;
    str_cut(key, '/', &trigger.group, &key);
    str_cut(key, '/', &trigger.kind, &key);
    str_cut(key, '/', &trigger.namespace_name, &trigger.name);
    return trigger;
}

// ---- Owners ----

GenerateOwner generate_owner_named(Arena *arena, const GeneratedLabels *labels, Str name) {
    return (GenerateOwner){labels, label_value(arena, name)};
}

GenerateOwner generate_owner_of(Arena *arena, const Policy *policy) {
    return generate_owner_named(arena, policy->type->dialect->generated_labels,
                                object_name(policy->document.value));
}

Str generate_owner_selector(Arena *arena, GenerateOwner owner) {
    const GeneratedLabels *labels = owner.labels;
    return str_format(arena, "%s=%s,%s=%.*s,%s,!%s", labels->manager, labels->manager_value,
                      labels->policy_name, STR_ARG(owner.policy_name), labels->trigger_uid,
                      labels->foreign);
}

static bool is_generated(const GeneratedLabels *labels, Value object) {
    return str_is(generate_label(object, labels->manager), labels->manager_value) &&
           value_exists(value_field(object_labels(object), labels->trigger_uid));
}

bool generate_is_owned(GenerateOwner owner, Value object) {
    return is_generated(owner.labels, object) &&
           str_eq(generate_label(object, owner.labels->policy_name), owner.policy_name) &&
           !value_exists(value_field(object_labels(object), owner.labels->foreign));
}

int64_t generate_depth_of(const GeneratedLabels *labels, Value object) {
    if (!is_generated(labels, object))
        return 0;
    int64_t depth;
    Str written = value_str(object_annotation(object, GENERATE_DEPTH_ANNOTATION));
    return number_parse_int(written, 10, &depth) && depth > 1 && depth < INT32_MAX ? depth : 1;
}

// ---- Labelling ----

static Value with_maps(Arena *arena, Value object, const MapBuilder *labels,
                       const MapBuilder *annotations) {
    object = value_with_path(arena, object, "metadata.labels", map_finish(labels));
    return value_with_path(arena, object, "metadata.annotations",
                           value_unless_empty(map_finish(annotations)));
}

Value generate_add_labels(Arena *arena, GenerateOwner owner, Value trigger, Value source,
                          Value object) {
    const GeneratedLabels *keys = owner.labels;
    Gvk gvk = gvk_of(trigger);
    Str name = object_name(trigger), short_name = label_value(arena, name);
    MapBuilder labels = map_builder_from(arena, object_labels(object));
    map_set(&labels, keys->manager, value_cstr(keys->manager_value));
    map_set(&labels, keys->policy_name, value_string(owner.policy_name));
    map_set(&labels, keys->trigger_group, value_string(label_value(arena, gvk.group)));
    map_set(&labels, keys->trigger_version, value_string(gvk.version));
    map_set(&labels, keys->trigger_kind, value_string(gvk.kind));
    map_set(&labels, keys->trigger_namespace, value_string(object_namespace(trigger)));
    map_set(&labels, keys->trigger_name, value_string(short_name));
    map_set(&labels, keys->trigger_uid, value_string(value_text(trigger, "metadata.uid")));
    map_set(&labels, keys->source_uid,
            value_exists(source) ? value_string(value_text(source, "metadata.uid")) : NO_VALUE);
    map_set(&labels, keys->foreign, NO_VALUE);

    MapBuilder annotations = map_builder_from(arena, value_path(object, "metadata.annotations"));
    int64_t depth = generate_depth_of(keys, trigger) + 1;
    map_set(&annotations, GENERATE_TRIGGER_ANNOTATION,
            str_eq(name, short_name) ? NO_VALUE : value_string(name));
    map_set(&annotations, GENERATE_DEPTH_ANNOTATION,
            depth > 1 ? value_string(str_format(arena, "%d", (int)depth)) : NO_VALUE);
    return with_maps(arena, object, &labels, &annotations);
}

Value generate_keep_stored_labels(Arena *arena, const GeneratedLabels *keys, Value stored,
                                  Value desired) {
    MapBuilder labels = map_builder_from(arena, object_labels(desired));
    Value has = object_labels(stored);
    for (size_t i = 0; i < value_member_count(has); i++) {
        Member label = has.members[i];
        Str key = value_str(label.key);
        bool is_extra = str_has_prefix(key, str_from(keys->prefix)) &&
                        !str_is(key, keys->source_uid) &&
                        !value_exists(map_find(&labels, label.key));
        if (is_extra || str_is(key, keys->trigger_version))
            map_put(&labels, label.key, label.value);
    }
    MapBuilder annotations = map_builder_from(arena, value_path(desired, "metadata.annotations"));
    map_set(&annotations, GENERATE_DEPTH_ANNOTATION,
            object_annotation(stored, GENERATE_DEPTH_ANNOTATION));
    return with_maps(arena, desired, &labels, &annotations);
}

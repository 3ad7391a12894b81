// How the records of policies and triggers are kept in the state store. A later version must be
// able to read what this one has written.
#include "controller/generate/internal.h"

#include "data/value_digest.h"
#include "k8s/object.h"

#define SECTION_DIGITS 12
#define KEY_DIGITS 16
#define DIGEST_DIGITS 12

enum {
    FLAG_TRIGGERED = 1,
    FLAG_DONE = 2,
    FLAG_OLDER = 4
};

static StateStore *store_of(const GenerateRunner *runner) {
    return generator_store(runner->generator);
}

Str generate_salted(Arena *arena, Str uid, Str digest) {
    return value_digest(arena, LIST_OF(arena, value_string(uid), value_string(digest)),
                        DIGEST_DIGITS);
}

// ---- Policies ----

GeneratePolicyRecord generate_read_policy(Generator *generator, Arena *arena, Str key) {
    Value stored = value_copy(
        arena, state_store_get(generator_store(generator), GENERATE_POLICY_SECTION, key));
    return (GeneratePolicyRecord){
        .exists = value_exists(stored),
        .document_kind = gvk_of(stored),
        .name = value_text(stored, "name"),
        .namespace_name = value_text(stored, "namespace"),
        .source_kind = gvk_of(value_field(stored, "source")),
        .cleans_up = value_is_true(value_field(stored, "cleansUp")),
        .had_config = value_is_true(value_field(stored, "hadConfig")),
        .written = {value_int_or(value_field(stored, "writtenAt"), 0),
                    (uint64_t)value_int_or(value_field(stored, "writtenRevision"), 0)},
        .first_revision = (uint64_t)value_int_or(value_field(stored, "firstRevision"), 0),
        .kinds = value_field(stored, "kinds")};
}

bool generate_write_policy(GenerateRunner *runner, Arena *arena, const GeneratePolicyRecord *record,
                           Diag *diag) {
    Value stored = MAP_OF(
        arena, FIELD("apiVersion", value_string(gvk_api_version(arena, record->document_kind))),
        FIELD("kind", value_string(record->document_kind.kind)),
        FIELD("name", value_string(record->name)),
        FIELD("namespace", value_string_or_absent(record->namespace_name)),
        FIELD("source",
              MAP_OF(arena,
                     FIELD("apiVersion", value_string(gvk_api_version(arena, record->source_kind))),
                     FIELD("kind", value_string(record->source_kind.kind)))),
        FIELD("cleansUp", value_bool(record->cleans_up)),
        FIELD("hadConfig", value_bool(record->had_config)),
        FIELD("writtenAt", value_int(record->written.seconds)),
        FIELD("writtenRevision", value_int((int64_t)record->written.revision)),
        FIELD("firstRevision", value_int((int64_t)record->first_revision)),
        FIELD("kinds", record->kinds));
    if (arena->exhausted)
        return diag_no_memory(diag);
    return state_store_put(store_of(runner), GENERATE_POLICY_SECTION, runner->key, stored, diag);
}

void generate_describe_policy(const GenerateRunner *runner, Arena *arena,
                              GeneratePolicyRecord *record) {
    const Policy *policy = runner->policy;
    KubeObjectRef source = background_policy_source(runner->generator->background, policy);
    record->document_kind = gvk_of(policy->document.value);
    record->name = str_copy(arena, object_name(policy->document.value));
    record->namespace_name = runner->namespace_name;
    record->source_kind = gvk_make(source.api_version, source.kind);
    record->had_config = background_policies(runner->generator->background)->has_config;
    record->cleans_up = generate_mode(runner) == BACKGROUND_ACT &&
                        policy->background->synchronizes && !policy->background->orphans;
}

// ---- Triggers ----

Str generate_section_of(Arena *arena, Str key) {
    return value_digest(arena, value_string(key), SECTION_DIGITS);
}

static Str short_key(Arena *arena, Str key) {
    return value_digest(arena, value_string(key), KEY_DIGITS);
}

void generate_forget_triggers(GenerateRunner *runner, Arena *arena, Value kept) {
    MapBuilder short_keys = {.arena = arena};
    for (size_t i = 0; i < value_member_count(kept); i++)
        map_put(&short_keys, value_string(short_key(arena, value_str(kept.members[i].key))),
                value_null());
    StrVec keys = state_store_keys(store_of(runner), arena, runner->section);
    for (size_t i = 0; i < keys.len && !arena->exhausted; i++)
        if (!value_exists(map_find(&short_keys, value_string(keys.items[i]))))
            state_store_remove(store_of(runner), runner->section, keys.items[i]);
}

// A record is the list [flags, uid, content, objects].
GenerateTriggerRecord generate_read_trigger(const GenerateRunner *runner, Arena *arena, Str key) {
    Value stored = value_copy(
        arena, state_store_get(store_of(runner), runner->section, short_key(arena, key)));
    int64_t flags = value_int_or(value_at(stored, 0), 0);
    return (GenerateTriggerRecord){.is_older = flags & FLAG_OLDER,
                                   .is_triggered = flags & FLAG_TRIGGERED,
                                   .is_done = flags & FLAG_DONE,
                                   .uid = value_str(value_at(stored, 1)),
                                   .content = value_str(value_at(stored, 2)),
                                   .objects = map_builder_from(arena, value_at(stored, 3))};
}

bool generate_write_trigger(GenerateRunner *runner, Arena *arena, Str key,
                            const GenerateTriggerRecord *record, Diag *diag) {
    Value objects = map_finish(&record->objects);
    int64_t flags = (record->is_older ? FLAG_OLDER : 0) |
                    (record->is_triggered ? FLAG_TRIGGERED : 0) | (record->is_done ? FLAG_DONE : 0);
    Value stored = LIST_OF(arena, value_int(flags), value_string(record->uid),
                           value_string(record->content), objects);
    key = short_key(arena, key);
    if (arena->exhausted)
        return diag_no_memory(diag);
    if (flags || value_member_count(objects) > 0)
        return state_store_put(store_of(runner), runner->section, key, stored, diag);
    state_store_remove(store_of(runner), runner->section, key);
    return true;
}

// ---- Objects ----

static Value object_key(const GenerateTriggerRecord *trigger, Str id) {
    return value_string(short_key(trigger->objects.arena, id));
}

// A record is the text DESIRED:STORED:ADDITIONS:NAMESPACE.
GenerateObjectRecord generate_get_object(const GenerateTriggerRecord *trigger, Str id) {
    Value stored = map_find(&trigger->objects, object_key(trigger, id));
    GenerateObjectRecord record = {.exists = value_exists(stored)};
    Str rest = value_str(stored), additions;
    str_cut(rest, ':', &record.desired, &rest);
    str_cut(rest, ':', &record.stored, &rest);
    str_cut(rest, ':', &additions, &record.source_namespace);
    record.additions = str_is(additions, "1")   ? ADDITIONS_IMMUTABLE
                       : str_is(additions, "2") ? ADDITIONS_RETURNING
                                                : ADDITIONS_REMOVED;
    return record;
}

void generate_put_object(GenerateTriggerRecord *trigger, Str id, GenerateObjectRecord record) {
    Str text =
        str_format(trigger->objects.arena, "%.*s:%.*s:%d:%.*s", STR_ARG(record.desired),
                   STR_ARG(record.stored), (int)record.additions, STR_ARG(record.source_namespace));
    map_put(&trigger->objects, object_key(trigger, id),
            record.exists ? value_string(text) : NO_VALUE);
}

void generate_keep_objects(GenerateTriggerRecord *trigger, Value kept) {
    MapBuilder objects = {.arena = trigger->objects.arena};
    for (size_t i = 0; i < value_member_count(kept); i++) {
        Value key = object_key(trigger, value_str(kept.members[i].key));
        map_put(&objects, key, map_find(&trigger->objects, key));
    }
    trigger->objects = objects;
}

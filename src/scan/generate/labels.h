// scan/generate/labels.h: the labels that tie a generated object to its policy and its trigger.
// They are those of the policy's own engine, so that each takes over what the other has generated.
// Anybody who can write an object can forge them, so they prove nothing about any other object.
#pragma once

#include "policy/background.h"

// usher writes generated objects under this name.
#define GENERATE_FIELD_MANAGER "usher-generate"
// The whole name of a trigger whose name does not fit in a label.
#define GENERATE_TRIGGER_ANNOTATION "usher.internal/trigger-name"
// Set if the trigger was generated too: how many generated objects the chain has, with this one.
#define GENERATE_DEPTH_ANNOTATION "usher.internal/generation-depth"

// A trigger by its name, which stays the same if it is deleted and created again.
typedef struct {
    Str group, kind, namespace_name, name;
} GenerateTrigger;

GenerateTrigger generate_trigger_of(Value trigger);

// The trigger that a generated object's labels name.
GenerateTrigger generate_labelled_trigger(Arena *arena, const GeneratedLabels *labels,
                                          Value object);

// GROUP/KIND/NAMESPACE/NAME, and back.
Str generate_trigger_key(Arena *arena, GenerateTrigger trigger);
GenerateTrigger generate_parse_trigger_key(Str key);

// What a policy's objects are labelled with. A namespaced policy has the same as its namesakes.
typedef struct {
    const GeneratedLabels *labels;
    Str policy_name; // as the label holds it
} GenerateOwner;

// `name` is the metadata.name of the policy's document.
GenerateOwner generate_owner_named(Arena *arena, const GeneratedLabels *labels, Str name);
GenerateOwner generate_owner_of(Arena *arena, const Policy *policy);

// Selects the objects for which generate_is_owned is true, in kubectl's syntax.
Str generate_owner_selector(Arena *arena, GenerateOwner owner);
bool generate_is_owned(GenerateOwner owner, Value object);

static inline Str generate_label(Value object, const char *key) {
    return value_str(value_field(value_path(object, "metadata.labels"), key));
}

// 0 for an object that no policy generated, 1 if such an object was its trigger, and so on.
int64_t generate_depth_of(const GeneratedLabels *labels, Value object);

// `source` is the object that was cloned, or absent.
Value generate_add_labels(Arena *arena, GenerateOwner owner, Value trigger, Value source,
                          Value object);

// Gives `desired` those of the stored object's labels and annotations that may differ from one
// version of an engine to the next, so that they are no reason to write.
Value generate_keep_stored_labels(Arena *arena, const GeneratedLabels *labels, Value stored,
                                  Value desired);

// policy/schema/defaults.h: the defaults of built-in kinds that depend on other fields.
//
// Constant ones are in types.table. A rule runs after those, and after the rules of the types
// inside its own, so what it adds must be complete. It gives back the very Value that it was given
// if it has nothing to add.
#pragma once

#include "policy/schema/type.h"

struct DefaultRule {
    const char *type; // a struct's name in the table
    Value (*apply)(Arena *arena, Value value);
    const char *reads;     // if not NULL, the rule only runs when this field has changed
    bool only_from_client; // part of a conversion, which does not run between mutations
};

// NULL if the type has none.
const DefaultRule *defaults_rule_for(Str type);

// Sets a path of keys joined by dots, unless it is set already or `value` is absent.
Value defaults_fill(Arena *arena, Value object, const char *path, Value value);

// Applies `rule` to the value at a path, or to each item of the list there, if there is one.
Value defaults_at(Arena *arena, Value object, const char *path, Value (*rule)(Arena *, Value));
Value defaults_each(Arena *arena, Value object, const char *path, Value (*rule)(Arena *, Value));

// Adds to the map at `path` those members of `source` that it lacks.
Value defaults_fill_members(Arena *arena, Value object, const char *path, Value source);

// For a map of quantities that the table marks `milli`.
extern const DefaultRule defaults_round_to_milli;

// The rules in defaults_pod.c.
Value defaults_container(Arena *arena, Value container);
Value defaults_volume(Arena *arena, Value volume);
Value defaults_pod_spec(Arena *arena, Value spec);
Value defaults_pod(Arena *arena, Value pod);

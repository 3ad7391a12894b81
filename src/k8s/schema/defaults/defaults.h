// k8s/schema/defaults/defaults.h: the defaults of built-in kinds that depend on other fields.
//
// Constant defaults are in types.table. A rule runs after those, and after the rules of the types
// nested in its own, so whatever it adds must be fully defaulted. A rule with nothing to add
// returns the same Value that it was given.
#pragma once

#include "k8s/schema/type.h"

struct DefaultsRule {
    const char *type; // a struct's name in the table
    Value (*apply)(Arena *arena, Value value);
    const char *reads; // if not NULL, the rule only runs when this field has changed
};

// These give NULL if the type has no rule.
const DefaultsRule *defaults_rule_for(Str type);
const DefaultsRule *defaults_conversion_for(Str type); // see conversions.c
const DefaultsRule *defaults_find_rule(const DefaultsRule *table, size_t count, Str type);

// Sets a path of keys joined by dots, or removes it if `value` is absent.
Value defaults_put(Arena *arena, Value object, const char *path, Value value);

// Like defaults_put, but does nothing if the path is already set or `value` is absent.
Value defaults_fill(Arena *arena, Value object, const char *path, Value value);

// Applies `rule` to the value at a path, or to each item of the list there, if there is one.
Value defaults_at(Arena *arena, Value object, const char *path, Value (*rule)(Arena *, Value));
Value defaults_each(Arena *arena, Value object, const char *path, Value (*rule)(Arena *, Value));

// Adds to the map at `path` those members of `source` that it lacks.
Value defaults_fill_members(Arena *arena, Value object, const char *path, Value source);

// For a map of quantities that the table marks `milli`.
extern const DefaultsRule defaults_round_to_milli;

// The rules in pod.c.
Value defaults_container(Arena *arena, Value container);
Value defaults_volume(Arena *arena, Value volume);
Value defaults_pod(Arena *arena, Value pod);

// source/value_set.h: JSON values without repeats, in an order that every replica gets.
#pragma once

#include "data/build.h"

// Start from {{.arena = arena}}.
typedef struct {
    MapBuilder by_text;
} ValueSet;

void value_set_add(ValueSet *set, Value value);
void value_set_add_all(ValueSet *set, Value list);

// As lists: in the order of first addition, or in that of their JSON texts.
Value value_set_list(const ValueSet *set);
Value value_set_sorted(const ValueSet *set);

// The values of a map with string keys, as a list in the order of the keys.
Value values_by_key(Arena *arena, Value map);

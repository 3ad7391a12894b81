// source/value_set.h: a set of JSON values. Its order is the same in every process, so that
// replicas which build the same set write the same list.
#pragma once

#include "data/build.h"

// Start from {{.arena = arena}}.
typedef struct {
    MapBuilder by_text;
} ValueSet;

void value_set_add(ValueSet *set, Value value);
void value_set_add_all(ValueSet *set, Value list);

// The set as a list: in the order in which the values were added, or sorted by their JSON text.
Value value_set_list(const ValueSet *set);
Value value_set_sorted(const ValueSet *set);

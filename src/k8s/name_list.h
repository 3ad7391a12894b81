// k8s/name_list.h: the lists of strings in admission rules and RBAC rules.
#pragma once

#include "data/value.h"

static inline bool names_include(Value list, Str name) {
    for (size_t i = 0; i < value_item_count(list); i++)
        if (str_eq(value_str(list.items[i]), name))
            return true;
    return false;
}

// The same, where "*" stands for every name.
static inline bool names_cover(Value list, Str name) {
    return names_include(list, name) || names_include(list, STR("*"));
}

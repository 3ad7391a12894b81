// k8s/name_list.h: the lists of strings in admission rules and RBAC rules.
#pragma once

#include "data/value.h"

static inline bool name_list_has(Value list, Str name) {
    for (size_t i = 0; i < value_item_count(list); i++)
        if (str_eq(value_str(list.items[i]), name))
            return true;
    return false;
}

// Like name_list_has, but "*" in the list matches every name.
static inline bool name_list_matches(Value list, Str name) {
    return name_list_has(list, name) || name_list_has(list, STR("*"));
}

// The API server refuses a rule's list that has "*" beside other names. This drops those names.
static inline Value name_list_without_covered(Value list) {
    static const Value any = {VALUE_STRING, .len = 1, .chars = "*"};
    return name_list_has(list, STR("*")) ? value_list(&any, 1) : list;
}

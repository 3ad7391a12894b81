#include "controller/registration/wider_selector.h"

#include "data/selector.h"
#include "source/value_set.h"

static bool has_term(Value terms, Value term) {
    for (size_t i = 0; i < value_item_count(terms); i++)
        if (value_equal(terms.items[i], term))
            return true;
    return false;
}

static bool all_have_term(Value selectors, Value term) {
    for (size_t i = 0; i < selectors.len; i++)
        if (!has_term(selectors.items[i], term))
            return false;
    return true;
}

static bool has_operator(Value term, const char *name) {
    return str_is(value_text(term, "operator"), name);
}

// The term that says most about which values the label must have, or absent if it need not exist.
static Value requiring_term(Value terms, Str key) {
    Value found = NO_VALUE;
    for (size_t i = 0; i < value_item_count(terms); i++) {
        Value term = terms.items[i];
        if (!str_eq(value_text(term, "key"), key))
            continue;
        if (has_operator(term, "In"))
            return term;
        if (has_operator(term, "Exists"))
            found = term;
    }
    return found;
}

// Absent unless every selector requires the label.
static Value joined_term(Arena *arena, Value selectors, Str key, bool lists_values) {
    ValueSet values = {{.arena = arena}};
    for (size_t i = 0; i < selectors.len; i++) {
        Value term = requiring_term(selectors.items[i], key);
        if (!value_exists(term))
            return NO_VALUE;
        lists_values &= has_operator(term, "In");
        if (lists_values)
            value_set_add_all(&values, value_field(term, "values"));
    }
    return lists_values ? selector_expression(arena, key, SELECTOR_IN, value_set_sorted(&values))
                        : selector_expression(arena, key, SELECTOR_EXISTS, NO_VALUE);
}

// Only a term of the first selector can lead to one that all of them imply.
Value wider_selector_terms(Arena *arena, Value selectors, bool lists_values) {
    Value first = value_at(selectors, 0);
    ValueSet implied = {{.arena = arena}};
    for (size_t i = 0; i < value_item_count(first); i++) {
        Value term = first.items[i];
        if (!all_have_term(selectors, term))
            term = joined_term(arena, selectors, value_text(term, "key"), lists_values);
        if (value_exists(term))
            value_set_add(&implied, term);
    }
    return value_unless_empty(value_set_sorted(&implied));
}

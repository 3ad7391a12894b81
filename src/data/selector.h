// data/selector.h: label selectors, in the form that the Kubernetes API uses: a Value with
// `matchLabels` and `matchExpressions`. An absent, null or empty selector matches everything.
//
// Terms borrow from their selector.
#pragma once

#include "base/diag.h"
#include "data/value.h"

typedef enum {
    SELECTOR_EQUALS, // an entry of matchLabels
    SELECTOR_IN,
    SELECTOR_NOT_IN,
    SELECTOR_EXISTS,
    SELECTOR_DOES_NOT_EXIST,
    SELECTOR_UNKNOWN, // a misspelt operator, which matches nothing
} SelectorOperator;

typedef struct {
    Str key;
    SelectorOperator op;
    const Value *values;
    size_t value_count;
} SelectorTerm;

// Reads kubectl's syntax: "a=b,c notin (d),!e". *out points into `text`. A failure has no span.
// `>` and `<` are refused, since the API's selectors cannot hold them.
MUST_USE bool selector_parse(Arena *arena, Str text, Value *out, Diag *diag);

// The entries of matchLabels come first, then those of matchExpressions.
size_t selector_term_count(Value selector);
SelectorTerm selector_term(Value selector, size_t index);

// `labels` is a map of strings; anything else counts as no labels.
bool selector_term_matches(SelectorTerm term, Value labels);
bool selector_matches(Value selector, Value labels);

// Finds the first term that `labels` do not match. Returns false if they match every term.
bool selector_first_failure(Value selector, Value labels, SelectorTerm *out);

// An entry of matchExpressions. SELECTOR_EQUALS is written as `In`, and `op` must not be
// SELECTOR_UNKNOWN. `values` is a list, or absent.
Value selector_expression(Arena *arena, Str key, SelectorOperator op, Value values);

// The selector that has the list `expressions` as its matchExpressions.
Value selector_of_expressions(Arena *arena, Value expressions);

// A selector that matches only what both selectors match. If one has no terms, the other is
// returned. Otherwise the result is `selector` with the terms of `other` appended to its
// matchExpressions, or absent if the arena is full.
Value selector_intersect(Arena *arena, Value selector, Value other);

// Appends the selector in kubectl's syntax. A selector with no terms appends nothing.
void selector_write(Buf *out, Value selector);
void selector_write_term(Buf *out, SelectorTerm term);

// data/node.h: a Value together with where it was written, for errors that point into the user's
// file. Places form a tree beside the Value, so that requests, which need none, pay nothing.
#pragma once

#include "base/diag.h"
#include "data/value.h"

typedef struct SpanTree SpanTree;

struct SpanTree {
    Span span;
    Str key; // of a map's member
    Span key_span;
    const SpanTree *children;
    size_t child_count;
    const Value *positions; // of a large map: from each key to its child; else NULL
};

// For readers, once a map's place has its children: lets node_get find one in constant time.
MUST_USE bool span_tree_index_keys(Arena *arena, SpanTree *map);

// A child that is absent, or was not read from a file, has the span of its nearest ancestor.
typedef struct {
    Value value;
    Span span;
    Span key_span; // of the key that it stands under, else the same as `span`
    const SpanTree *place;
} Node;

typedef VEC(Node) NodeVec;

// `place` may be NULL, for a value that no file holds.
Node node_make(Value value, const SpanTree *place);

Node node_get(Node map, Str key);
Node node_at(Node list, size_t index);

static inline Node node_field(Node map, const char *key) {
    return node_get(map, str_from(key));
}

// Follows keys joined by dots.
Node node_path(Node root, const char *path);

// Where the bytes [start, start + len) of a string node's value stand in the file, whatever its
// quoting, folding and indentation.
Span node_span_within(Node string, size_t start, size_t len);

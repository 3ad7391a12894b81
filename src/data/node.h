// data/node.h: a Value together with its position in the user's file, for error messages. The
// positions are kept in a SpanTree that parallels the Value, so that requests, which need no
// positions, pay nothing for them.
#pragma once

#include "base/diag.h"
#include "data/value.h"

typedef struct SpanTree SpanTree;

struct SpanTree {
    Span span;
    Str key; // set if this node is a member of a map
    Span key_span;
    const SpanTree *children;
    size_t child_count;
    const Value *positions; // for a large map, maps each key to its child's index; else NULL
};

// Indexes a map's keys, so that node_get finds a child in constant time. A parser calls this once
// it has set the map's children.
MUST_USE bool span_tree_index_keys(Arena *arena, SpanTree *map);

// A child that is absent, or was not read from a file, has the span of its nearest ancestor.
typedef struct {
    Value value;
    Span span;
    Span key_span; // the span of its key if it is a member of a map, else `span`
    const SpanTree *place;
} Node;

typedef VEC(Node) NodeVec;

// `place` is NULL for a value that was not read from a file.
Node node_make(Value value, const SpanTree *place);

Node node_get(Node map, Str key);
Node node_at(Node list, size_t index);

static inline Node node_field(Node map, const char *key) {
    return node_get(map, str_from(key));
}

// Follows keys joined by dots.
Node node_path(Node root, const char *path);

// Maps the bytes [start, start + len) of a string node's value to their span in the file, allowing
// for the string's quoting, line folding and indentation.
Span node_span_within(Node string, size_t start, size_t len);

// Maps many ranges of one string node in linear time, if they come in ascending order of `start`.
// Set `string` and leave the rest zero.
typedef struct {
    Node string;
    size_t value_at, text_at; // an offset in the value, and the same place in the source text
} NodeCursor;

Span node_cursor_span(NodeCursor *cursor, size_t start, size_t len);

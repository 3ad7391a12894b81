// policy_test/suite.h: a PolicyTest document, which docs/testing.md describes: checks its
// structure, and resolves the paths in it.
#pragma once

#include "data/node.h"

typedef struct {
    Node document;
    Str file;   // as it is shown
    Str folder; // the base of its relative paths: empty, or ending in '/'
} TestSuite;

// Whether a document is a test, or looks so much like one that it must not be skipped.
bool suite_is_test_document(Value document);

// Whether a file that cannot be parsed was meant to hold tests. `error` is what reading it gave.
bool suite_is_broken_test_file(const Diag *error);

// Checks the structure of the whole document. *out points into it.
MUST_USE bool suite_open(Arena *arena, Str path, Node document, TestSuite *out, Diag *diag);

// Checks the structure of {from, set}, which may be written wherever an object is expected.
MUST_USE bool suite_check_derived(Arena *arena, Node derived, Diag *diag);

// Whether a test's `expect` says, or implies, that the request is denied.
bool suite_expects_denial(Node expect);

// A key of `test`, or else of the suite's defaults.
Node suite_field(const TestSuite *suite, Node test, const char *key);

// The path that a string in the suite stands for.
Str suite_path(Arena *arena, const TestSuite *suite, Node written);

// If the error has no position, as for a missing file, points it at `node`. Always returns false.
bool suite_locate_error(Node node, Diag *diag);

// For a key that takes one item or a list of them.
size_t suite_count(Node one_or_many);
Node suite_item(Node one_or_many, size_t index);

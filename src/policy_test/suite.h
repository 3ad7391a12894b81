// policy_test/suite.h: one document of tests, in any format, and the paths in it. The second half
// is about the structure of a PolicyTest, which docs/testing.md describes.
#pragma once

#include "policy/doc_schema.h"

typedef struct {
    Node document;
    Str file;   // as it is shown
    Str folder; // the base of its relative paths: empty, or ending in '/'
} TestSuite;

// The result points into its arguments.
TestSuite suite_make(Str path, Node document);

// Like doc_schema_check, but a key that is written twice is an error.
MUST_USE bool suite_check_form(Arena *arena, const DocSchema *form, Node node, Diag *diag);

// The path that a string in the suite stands for.
Str suite_path(Arena *arena, const TestSuite *suite, Node written);

// If the error has no position, as for a missing file, points it at `node`. Always returns false.
bool suite_locate_error(Node node, Diag *diag);

// For a key that takes one item or a list of them.
size_t suite_count(Node one_or_many);
Node suite_item(Node one_or_many, size_t index);

// ---- A PolicyTest ----

// Checks the structure of the whole document.
MUST_USE bool suite_check(Arena *arena, const TestSuite *suite, Diag *diag);

// Checks the structure of {from, set}, which may be written wherever an object is expected.
MUST_USE bool suite_check_derived(Arena *arena, Node derived, Diag *diag);

// Whether a test's `expect` says, or implies, that the request is denied.
bool suite_expects_denial(Node expect);

// A key of `test`, or else of the suite's defaults.
Node suite_field(const TestSuite *suite, Node test, const char *key);

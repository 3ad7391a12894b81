// source/objects.h: tells Kubernetes objects from the other YAML that people keep beside them.
#pragma once

#include "data/node.h"

typedef enum {
    DOCUMENT_OBJECT,
    DOCUMENT_FOREIGN, // something else altogether, such as a Helm values file
    DOCUMENT_INVALID, // meant as an object, but its apiVersion or kind is wrong
} DocumentClass;

// Unless the document is an object, `diag` says what it lacks. A foreign document is an error in a
// file that the user named, but only a warning in a file that was found in a folder.
MUST_USE DocumentClass document_classify(Node document, Diag *diag);

// Turns the Diag of a foreign document into that warning, with the code DIAG_SKIPPED_DOCUMENT.
void document_note_skipped(Diag *diag);

#define TEST_API_GROUP "usher.internal"
#define TEST_KIND "PolicyTest"

// Whether the document is a PolicyTest, of any version.
bool document_is_test(Value document);

// Whether the document is a test, or the settings of one, for usher or for another engine's tools.
// People keep these beside policies and manifests, so readers of those skip them without a warning.
bool document_is_for_tests(Value document);

// Appends the objects in a file or folder, except for tests. A Context counts as an object here,
// because it describes a cluster.
MUST_USE bool objects_read(Arena *arena, Str path, NodeVec *out, DiagVec *warnings, Diag *diag);

// Like objects_read, but appends to *tests every document that is for tests, a Context included.
MUST_USE bool objects_read_with_tests(Arena *arena, Str path, NodeVec *out, NodeVec *tests,
                                      DiagVec *warnings, Diag *diag);

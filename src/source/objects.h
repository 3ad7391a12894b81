// source/objects.h: tells Kubernetes objects from the other YAML that people keep beside them.
#pragma once

#include "data/node.h"

typedef enum {
    DOCUMENT_OBJECT,
    DOCUMENT_FOREIGN, // something else altogether, such as a Helm values file
    DOCUMENT_INVALID, // meant as an object, but its apiVersion or kind is amiss
} DocumentClass;

// Unless it is an object, `diag` says what it lacks. A foreign document is an error in a file
// that the user named, and is only worth a warning in one that was found in a folder.
MUST_USE DocumentClass document_classify(Node document, Diag *diag);

// Turns what document_classify said of a foreign document into that warning.
void document_note_skipped(Diag *diag);

#define TEST_API_GROUP "usher.internal"
#define TEST_KIND "PolicyTest"

// Whether it is for `usher test`, of whatever version. Such documents lie among policies and
// manifests, so every other reader passes over them without a word.
bool document_is_test(Value document);

// Appends the objects in a file or folder, less the tests.
MUST_USE bool objects_read(Arena *arena, Str path, NodeVec *out, DiagVec *warnings, Diag *diag);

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

#define KYVERNO_TEST_FILE "kyverno-test.yaml"

// Kyverno knows a test by the name of its file, and needs neither an apiVersion nor a kind in it.
bool document_is_kyverno_test(Node document);

// Whether the document is a test, or the settings of one, for usher or for another engine's tools.
// People keep these beside policies and manifests, so readers of those skip them without a warning.
bool document_is_for_tests(Node document);

// Appends the objects in a file or folder, except for tests. A Context counts as an object here,
// because it describes a cluster.
MUST_USE bool objects_read(Arena *arena, Str path, NodeVec *out, DiagVec *warnings, Diag *diag);

// All that a file or a folder holds.
typedef struct {
    NodeVec objects;
    NodeVec tests;   // every document that is for tests, a Context included
    NodeVec foreign; // each of these has a warning
    // If this is not NULL, a file or a document that cannot be read adds its error here, and
    // reading goes on.
    DiagVec *errors;
} FolderContents;

// Like objects_read, but appends every document to one of the lists in *out.
MUST_USE bool objects_read_all(Arena *arena, Str path, FolderContents *out, DiagVec *warnings,
                               Diag *diag);

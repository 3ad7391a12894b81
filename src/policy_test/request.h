// policy_test/request.h: the request that one test describes, and the objects that exist around it.
#pragma once

#include "offline/preview.h"
#include "policy_test/suite.h"

typedef struct {
    Node object; // or an AdmissionReview
    DryRunOptions
        shape; // the operation, the user and the other parts that the object does not state
} TestRequest;

// `base` has the defaults for what the test leaves out. *out lives in `arena`.
MUST_USE bool test_request_read(Arena *arena, const TestSuite *suite, Node test,
                                const DryRunOptions *base, TestRequest *out, Diag *diag);

// Reads a key that holds an object, the name of a file with one, or {from: either, set: changes}.
MUST_USE bool test_request_read_object(Arena *arena, const TestSuite *suite, Node written,
                                       Node *out, Diag *diag);

// A string of the object's group, kind, namespace and name.
Value test_object_identity(Arena *arena, Value object);

// Adds the objects of a `cluster` key to *objects, replacing any with the same kind, namespace and
// name. The original array of *objects is copied and never modified.
MUST_USE bool test_request_add_cluster(Arena *arena, const TestSuite *suite, Node cluster,
                                       NodeVec *objects, DiagVec *warnings, Diag *diag);

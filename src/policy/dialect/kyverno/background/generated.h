// policy/dialect/kyverno/background/generated.h: the objects that one run of a GeneratingPolicy
// makes. Every object passes through here, whether it comes from `generator.Apply` or from a
// template, so this is what keeps a Namespaced policy in its namespace.
//
// Each object becomes a result of the evaluation. Everything lives in the request's arena.
#pragma once

#include "data/build.h"
#include "policy/eval/evaluation.h"

#define GENERATED_MAX_OBJECTS 1000
// How much a policy's templates may hold, and how much one run may compute for its objects. A key
// or a value counts as 1, and so do ten bytes of text.
#define GENERATED_MAX_SIZE 1000000

typedef struct {
    Evaluation *evaluation;
    size_t rule;       // what is running now, in the policy's `generations`
    Value limit_error; // set once a limit has been passed, since an expression can absorb the error
    bool lacks_source; // the last object that was given was null

    CelEval meter;      // its cost is the size so far
    MapBuilder indexes; // from an object's identity to the index of its result
} GeneratedObjects;

GeneratedObjects generated_start(Evaluation *evaluation);

// Turns a CEL value into JSON, or into an error, and counts its size.
Value generated_to_json(GeneratedObjects *generated, Value value);

// Adds an object, or the items of a List. `object` is JSON. If `namespace_name` is absent, each
// object goes to the namespace that it names. Returns true, or an error.
Value generated_add(GeneratedObjects *generated, Value namespace_name, Value object);

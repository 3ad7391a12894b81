// cel/lib/kyverno/generator.h: `generator.Apply`, through which an expression hands objects to the
// policy that is running. Evaluation stays pure: the objects are only collected.
#pragma once

#include "cel/function.h"

typedef struct CelGenerator {
    void *self;
    // Takes a list of objects, and returns true or an error. `namespace_name` is a string, or is
    // absent in a namespaced policy.
    Value (*apply)(void *self, Value namespace_name, Value objects);
} CelGenerator;

extern const CelLibrary cel_kyverno_generator_library, cel_kyverno_namespaced_generator_library;

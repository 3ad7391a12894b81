#include "cel/lib/kyverno/generator.h"

// A trace runs parts of an expression again, with no generator, and must not generate again.
static Value call_generator(const CelEval *eval, Value namespace_name, Value objects) {
    const CelGenerator *generator = eval->host ? eval->host->generator : NULL;
    return generator ? generator->apply(generator->self, namespace_name, objects)
                     : value_bool(true);
}

static Value apply(CelEval *eval, const Value *args) {
    return call_generator(eval, args[0], args[1]);
}

static Value apply_in_own_namespace(CelEval *eval, const Value *args) {
    return call_generator(eval, NO_VALUE, args[0]);
}

#define OBJECTS CEL_LIST(CEL_DYN)

// clang-format off
static const CelOverload overloads[] = {
    {"generator.Apply", CEL_GLOBAL, {CEL_STRING, OBJECTS}, CEL_BOOL, apply,
     .doc = "Generates the objects in that namespace. A List stands for its items. "
            "Gives true, or an error.",
     .example = "generator.Apply('shop', [{'apiVersion': dyn('v1'), 'kind': dyn('ServiceAccount'), "
                "'metadata': dyn({'name': 'ci'})}])"},
    {"generator.apply", CEL_GLOBAL, {CEL_STRING, OBJECTS}, CEL_BOOL, apply},
};

// Kyverno's own examples also give a Namespaced policy the form with a namespace. The generator
// refuses any but the policy's own.
static const CelOverload namespaced_overloads[] = {
    {"generator.Apply", CEL_GLOBAL, {OBJECTS}, CEL_BOOL, apply_in_own_namespace,
     .doc = "Generates the objects in the policy's own namespace. A cluster-scoped kind is an "
            "error.",
     .example = "generator.Apply([])"},
    {"generator.Apply", CEL_GLOBAL, {CEL_STRING, OBJECTS}, CEL_BOOL, apply, .flags = CEL_HIDDEN},
    {"generator.apply", CEL_GLOBAL, {OBJECTS}, CEL_BOOL, apply_in_own_namespace},
    {"generator.apply", CEL_GLOBAL, {CEL_STRING, OBJECTS}, CEL_BOOL, apply, .flags = CEL_HIDDEN},
};
// clang-format on

const CelLibrary cel_kyverno_generator_library = {
    .title = "Generating objects",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};

const CelLibrary cel_kyverno_namespaced_generator_library = {
    .title = "Generating objects in one namespace",
    .overloads = namespaced_overloads,
    .count = COUNT_OF(namespaced_overloads),
    .not_in_kubernetes = true,
};

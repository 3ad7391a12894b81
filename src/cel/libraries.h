// cel/libraries.h: the function libraries that a CelEnv can list.
//
// To add a library, define a CelLibrary in cel/lib/, declare it here, and put it in the list of
// each environment that should have it. An expression can call only what its environment lists:
//
//     static const CelLibrary *const libraries[] = {CEL_KUBERNETES_LIBRARIES, &my_library, NULL};
//     CelEnv env = {.libraries = libraries};
#pragma once

#include "cel/function.h"

// The libraries that the API server has.
extern const CelLibrary cel_arithmetic_library;
extern const CelLibrary cel_operators_library;
extern const CelLibrary cel_standard_library;
extern const CelLibrary cel_conversions_library;
extern const CelLibrary cel_optionals_library;
extern const CelLibrary cel_strings_library;
extern const CelLibrary cel_regex_library;
extern const CelLibrary cel_lists_library;
extern const CelLibrary cel_sets_library;
extern const CelLibrary cel_time_library;
extern const CelLibrary cel_url_library;
extern const CelLibrary cel_quantity_library;
extern const CelLibrary cel_network_library;
extern const CelLibrary cel_named_formats_library;
extern const CelLibrary cel_semver_library;
extern const CelLibrary cel_authorizer_library;
extern const CelLibrary cel_mutation_library;

// The `usher.` functions.
extern const CelLibrary cel_lookups_library;
extern const CelLibrary cel_extras_library;

// The extensions of cel-go that the API server lacks.
extern const CelLibrary cel_bindings_library;
extern const CelLibrary cel_protos_library;
extern const CelLibrary cel_base64_library;
extern const CelLibrary cel_math_library;
extern const CelLibrary cel_regex_groups_library;

// Kyverno's functions.
extern const CelLibrary cel_kyverno_image_library;
extern const CelLibrary cel_kyverno_user_library;
extern const CelLibrary cel_kyverno_time_library;
extern const CelLibrary cel_kyverno_documents_library;
extern const CelLibrary cel_kyverno_hashes_library;
extern const CelLibrary cel_kyverno_gzip_library;
extern const CelLibrary cel_kyverno_random_library;
extern const CelLibrary cel_kyverno_x509_library;
extern const CelLibrary cel_kyverno_transform_library;
extern const CelLibrary cel_kyverno_or_value_library;

// Kyverno's functions that look outside the request. An environment has one of the first two.
extern const CelLibrary cel_kyverno_resource_library;
extern const CelLibrary cel_kyverno_namespaced_resource_library;
extern const CelLibrary cel_kyverno_image_metadata_library;
extern const CelLibrary cel_kyverno_refused_library;

// The API server's libraries, for the start of a list. Their order is the order of overload
// resolution: as in the API server, lists come before strings, which decides what `indexOf` means
// on a value whose type is not known.
#define CEL_KUBERNETES_LIBRARIES                                                                   \
    &cel_arithmetic_library, &cel_operators_library, &cel_standard_library,                        \
        &cel_conversions_library, &cel_optionals_library, &cel_lists_library,                      \
        &cel_strings_library, &cel_regex_library, &cel_sets_library, &cel_time_library,            \
        &cel_url_library, &cel_quantity_library, &cel_network_library, &cel_named_formats_library, \
        &cel_semver_library, &cel_authorizer_library, &cel_mutation_library

// What all of Kyverno's kinds add to those, apart from the functions that look at the cluster.
#define CEL_KYVERNO_LIBRARIES                                                                      \
    &cel_kyverno_or_value_library, &cel_kyverno_image_library, &cel_kyverno_user_library,          \
        &cel_kyverno_time_library, &cel_kyverno_documents_library, &cel_kyverno_hashes_library,    \
        &cel_kyverno_gzip_library, &cel_kyverno_random_library, &cel_kyverno_x509_library,         \
        &cel_kyverno_transform_library, &cel_bindings_library, &cel_protos_library,                \
        &cel_base64_library, &cel_math_library, &cel_regex_groups_library

// The libraries of ValidatingAdmissionPolicy and MutatingAdmissionPolicy in usher: the API server's
// and the `usher.` functions. The dialect adds those for images, which need the engine.
#define CEL_NATIVE_LIBRARIES CEL_KUBERNETES_LIBRARIES, &cel_lookups_library, &cel_extras_library
extern const CelLibrary *const cel_native_libraries[];

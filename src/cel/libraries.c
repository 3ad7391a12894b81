// The one list of function libraries.
#include "cel/function.h"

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
extern const CelLibrary cel_lookups_library;
extern const CelLibrary cel_extras_library;

// Lists come before strings, as in the API server: that decides `indexOf` on an open type.
const CelLibrary *const cel_libraries[] = {
    &cel_arithmetic_library, &cel_operators_library,
    &cel_standard_library,   &cel_conversions_library,
    &cel_optionals_library,  &cel_lists_library,
    &cel_strings_library,    &cel_regex_library,
    &cel_sets_library,       &cel_time_library,
    &cel_url_library,        &cel_quantity_library,
    &cel_network_library,    &cel_named_formats_library,
    &cel_semver_library,     &cel_authorizer_library,
    &cel_mutation_library,   &cel_lookups_library,
    &cel_extras_library,     NULL,
};

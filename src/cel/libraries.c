#include "cel/libraries.h"

const CelLibrary *const cel_native_libraries[] = {CEL_KUBERNETES_LIBRARIES, &cel_lookups_library,
                                                  &cel_extras_library, NULL};

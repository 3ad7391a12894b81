#include "cel/libraries.h"

const CelLibrary *const cel_native_libraries[] = {CEL_NATIVE_LIBRARIES, NULL};

// data/yaml/scalar.h: what an unquoted YAML scalar means to kubectl. Private to data/.
#pragma once

#include "data/value.h"

// Null, a bool, an int, a double (which may be infinite or NaN), or else the text as a string.
Value yaml_resolve(Str text);

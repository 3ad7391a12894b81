// install/test_request.h: the dry run that shows whether the API server can call an installation.
#pragma once

#include "install/target.h"

// Whether it came back with usher's answer. *refusal is the API server's message, or empty.
bool install_test_request_arrives(const InstallTarget *site, Arena *arena, Str *refusal);

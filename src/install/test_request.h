// install/test_request.h: the dry run that shows whether the API server can call an installation.
#pragma once

#include "install/target.h"

// Sends the dry run, and returns whether it came back with usher's warning. *refusal is the API
// server's message if the request was refused, and otherwise empty.
bool install_test_request_arrives(const InstallTarget *target, Arena *arena, Str *refusal);

// install/probe.h: the dry run that shows whether the API server can call an installation.
#pragma once

#include "install/site.h"

// Whether it came back with usher's answer. *refusal is the API server's message, or empty.
bool probe_arrives(const Site *site, Arena *arena, Str *refusal);

// k8s/warnings.h: what the API server does to warnings on their way to the client.
#pragma once

#include "base/str.h"

// Drops repeated warnings and those with control characters. If the rest are too long in total,
// cuts each one short and drops the last ones. Never copies a text.
void warnings_filter(Arena *arena, StrVec *warnings);

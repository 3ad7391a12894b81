// k8s/warnings.h: what the API server does to warnings on their way to the client.
#pragma once

#include "base/str.h"

// Drops repeats and texts with control characters, and cuts them all short if they are too many.
void warnings_filter(Arena *arena, StrVec *warnings);

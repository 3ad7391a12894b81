// policy/redact.h: keeps the data of Secrets out of what an audit prints. Pure.
#pragma once

#include "scan/result.h"

#define AUDIT_HIDDEN "(hidden)"

// Hides, in the result's messages and changes, the data of `object` if that is a Secret, and of the
// `others`, which are a list of Secrets. The patch is then fit for showing only.
void audit_hide_secrets(Arena *arena, Value object, Value others, ScanResult *result);

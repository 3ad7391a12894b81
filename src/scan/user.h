// scan/user.h: whether a policy's verdict depends on the requesting user. A stored object does not
// say who created it, so such a policy cannot be run in a scan.
#pragma once

#include "policy/policy.h"

// Returns "authorizer" or "request.userInfo", or NULL if the verdict depends on neither. A use in
// a message or an audit annotation does not count, since it cannot change the verdict.
const char *scan_user_dependency(Arena *arena, const Policy *policy);

// scan/user.h: whether a policy's verdict depends on who asks. A stored object does not say who
// made it, so such a policy cannot be audited. Pure.
#pragma once

#include "policy/policy.h"

// "authorizer" or "request.userInfo", or NULL if neither matters. A user who is only named in a
// message or an audit annotation decides nothing, and does not count.
const char *scan_user_dependency(Arena *arena, const Policy *policy);

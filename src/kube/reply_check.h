// kube/reply_check.h: checks that the body of a reply is an answer to the request. A proxy or a
// login page can answer any request with any status, and a caller that read the fields of such a
// body would find them empty.
#pragma once

#include "base/diag.h"
#include "data/value.h"

// In both functions, `what` is the request's method and path: "GET /api/v1/pods".

// Whether `body` can be the API server's successful reply. If not, says what the body is instead.
// A missing kind is no fault if the content is there. Every body fits a path that usher does not
// know.
MUST_USE bool kube_check_success(Arena *arena, Str what, Value body, Diag *diag);

// Whether a Status with the reason NotFound is about what was requested, or about its namespace.
// It never is for a list, because a list of nothing succeeds.
bool kube_not_found_applies(Arena *arena, Str what, Value status);

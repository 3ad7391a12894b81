// scan/work.h: what the controller would do for one policy, in total.
#pragma once

#include "base/str.h"
#include "base/vec.h"

typedef struct {
    Str policy; // its name, or the TTL label
    size_t created, updated, deleted;
    size_t errors;      // the objects for which the policy has an error, and so does nothing
    bool is_incomplete; // something could not be read, so the counts may be too low
    Str next_run;       // of a deletion, in RFC 3339; may be empty
    StrVec notes;       // each is a clause with no full stop
} ScanWork;

typedef VEC(ScanWork) ScanWorkVec;

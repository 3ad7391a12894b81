// k8s/pull_secret.h: the name of a Secret that holds credentials for registries.
#pragma once

#include "base/str.h"

typedef struct {
    Str namespace_name; // empty for usher's own
    Str name;
    bool is_optional; // as for a Pod's imagePullSecrets, which may name a Secret that is not there
} PullSecretRef;

typedef VEC(PullSecretRef) PullSecretRefVec;

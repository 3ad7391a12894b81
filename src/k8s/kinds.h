// k8s/kinds.h: what an API server's discovery says about kinds, and the built-in table of it.
#pragma once

#include "data/value.h"

// The core group is "".
typedef struct {
    Str group, version, kind;
} Gvk;

// How objects get from one served version of a resource to another.
typedef enum {
    CONVERSION_OPAQUE,           // by code in the API server, or by a webhook
    CONVERSION_API_VERSION_ONLY, // a CRD with the strategy None: only apiVersion changes
} KindConversion;

typedef struct {
    Gvk gvk;
    Str resource; // the plural
    bool namespaced;
    bool guessed; // from the kind's name alone
    KindConversion conversion;
} KindInfo;

typedef VEC(KindInfo) KindInfoVec;

Gvk gvk_make(Str api_version, Str kind);
Gvk gvk_of(Value object);
Str gvk_api_version(Arena *arena, Gvk gvk);
bool gvk_eq(Gvk a, Gvk b);
bool gvk_is_secret(Gvk gvk);

// The strings of *out are static. False for a kind that only a subresource has, such as Scale.
// Safe on any thread.
MUST_USE bool kinds_builtin(Gvk gvk, KindInfo *out);

// Row number `index` of the table, or NULL past the last. The kinds of subresources are among them,
// each under one `resource` that has it: "pods/exec".
const KindInfo *kinds_builtin_at(size_t index);

// The name of a built-in kind's type in schema/types.table, or empty. Subresources' kinds count.
Str kinds_builtin_type(Gvk gvk);

// Appends every served version of the built-in resource that is stored as `group`/`resource` is,
// in any group: core events and those of events.k8s.io are one resource.
MUST_USE bool kinds_builtin_versions(Arena *arena, Str group, Str resource, KindInfoVec *out);

// Appends one entry for each version that a CustomResourceDefinition serves.
MUST_USE bool kinds_of_crd(Arena *arena, Value crd, KindInfoVec *out);

// A namespaced kind with the plural that English would give it.
KindInfo kinds_guess(Arena *arena, Gvk gvk);

// k8s/kinds.h: what an API server's discovery says about kinds, and an embedded table of the
// built-in kinds.
#pragma once

#include "data/value.h"

// The core group is "".
typedef struct {
    Str group, version, kind;
} Gvk;

// How objects are converted from one served version of a resource to another.
typedef enum {
    CONVERSION_OPAQUE,           // by code in the API server, or by a webhook
    CONVERSION_API_VERSION_ONLY, // a CRD with the strategy None: only apiVersion changes
} KindConversion;

typedef struct {
    Gvk gvk;
    Str resource; // the plural
    bool namespaced;
    bool guessed; // the rest was guessed from the kind's name
    KindConversion conversion;
} KindInfo;

typedef VEC(KindInfo) KindInfoVec;

Gvk gvk_make(Str api_version, Str kind);
Gvk gvk_of(Value object);
Str gvk_api_version(Arena *arena, Gvk gvk);
Gvk gvk_copy(Arena *arena, Gvk gvk);
bool gvk_eq(Gvk a, Gvk b);
bool gvk_is_secret(Gvk gvk);

KindInfo kind_info_copy(Arena *arena, KindInfo info);

// Whether `info` describes `name`. With `is_plural`, the `kind` of `name` is a resource.
bool kind_has_name(const KindInfo *info, Gvk name, bool is_plural);

// Converts `object` from the kind `from` to the kind `to`, by changing only its apiVersion.
Value object_with_api_version(Arena *arena, Value object, Gvk from, Gvk to);

// Looks up a built-in kind. The strings of *out are static. False for an unknown kind, and for one
// that only a subresource has, such as Scale. Safe on any thread.
MUST_USE bool kinds_builtin(Gvk gvk, KindInfo *out);

// The same, for the built-in kind that `resource` serves in a group and version.
MUST_USE bool kinds_builtin_resource(Str group, Str version, Str resource, KindInfo *out);

// Row number `index` of the table, or NULL past the last. The table includes the kinds of
// subresources, each with one `resource` that serves it, such as "pods/exec".
const KindInfo *kinds_builtin_at(size_t index);

// The name of a built-in kind's type in schema/types.table, or empty. This also finds the kinds of
// subresources.
Str kinds_builtin_type(Gvk gvk);

// Appends every served version of a built-in resource. That includes versions in other groups that
// share its storage: core events and those of events.k8s.io are one resource.
MUST_USE bool kinds_builtin_versions(Arena *arena, Str group, Str resource, KindInfoVec *out);

// Appends one entry for each version that a CustomResourceDefinition serves.
MUST_USE bool kinds_of_crd(Arena *arena, Value crd, KindInfoVec *out);

// Guesses at an unknown kind: it is namespaced, and its resource is its English plural.
KindInfo kinds_guess(Arena *arena, Gvk gvk);

// Looks in the built-in table and then in `known`, which may be NULL. Failing both, it guesses.
KindInfo kinds_resolve(Arena *arena, Gvk gvk, const KindInfoVec *known);

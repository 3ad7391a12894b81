// rollout/edit.h: works out the writes to ConfigMaps that put some policies in an installation, or
// take them out, and change no other. Pure; results live in the arena.
//
// A document replaces the one of its kind and name where that is, so that it is never missing or
// there twice. A new document joins the others of its file, or else gets a ConfigMap with them.
#pragma once

#include "install/installation.h"
#include "rollout/inventory.h"

typedef enum {
    EDIT_MODE_AS_WRITTEN,
    EDIT_MODE_WARN,
    EDIT_MODE_ENFORCE,
} EditMode;

// One ConfigMap. `current` is absent if it is to be created, and `wanted` if it is to be deleted.
typedef struct {
    Value current, wanted;
} ConfigMapWrite;

typedef struct {
    VEC(ConfigMapWrite) writes; // in the order in which to send them
    NodeVec adopted;            // documents that are objects in the cluster, for kubectl to apply
    StrVec enforced;            // the titles of the documents that the user has asked to enforce
} PolicyEdit;

typedef struct {
    Arena *arena;
    InstallId id;
    const Inventory *inventory;
    Value config_maps; // a list of those that hold policies
} EditInput;

// `loaded` is from `files`.
MUST_USE bool edit_apply(const EditInput *input, const PolicyFiles *files,
                         const LoadedPolicies *loaded, EditMode mode, PolicyEdit *out, Diag *diag);

// Each name is of a pack, or as inventory_choose takes it. A policy's bindings go with it.
MUST_USE bool edit_delete(const EditInput *input, const StrVec *names, PolicyEdit *out, Diag *diag);

// Appends PACK.KEY=VALUE for each setting that the installation has for one of the packs, unless
// `files` has a setting for that pack.
MUST_USE bool edit_keep_pack_settings(const EditInput *input, PolicyFiles *files, Diag *diag);

// The sources as they will be after the edit.
PolicySourceVec edit_sources_after(const EditInput *input, const PolicyEdit *edit,
                                   const PolicySourceVec *before);

// policy/pack/pack.h: the built-in packs, which are the files packs/NAME/policy.yaml.
//
// Filling in settings edits the pack's text and parses it again, so what `pack show` prints,
// comments included, is what runs. Everything here lives in the caller's arena.
//
// Annotations of a pack's policies:
//   kubernetes.io/description   one line about the pack
//   usher.internal/notice       what a user must be told before it acts
//   usher.internal/check        what `usher install` checks for it: see doctor/preinstall.h
//   usher.internal/settings     YAML: see policy/pack/setting.h
#pragma once

#include "policy/pack/setting.h"
#include "policy/set.h"

typedef struct {
    Str name, summary, notice;
    Str text;
    NodeVec documents;
    // A setting that several of the pack's policies declare is listed for each of them.
    PackSettingVec settings;
} Pack;

// Appends the names of the built-in packs, in order.
MUST_USE bool pack_names(Arena *arena, StrVec *out);

MUST_USE bool pack_open(Arena *arena, Str name, Pack *out, Diag *diag);

// Like pack_open, for a pack whose text the caller has.
MUST_USE bool pack_read(Arena *arena, Str name, Str text, Pack *out, Diag *diag);

// Applies those of `assignments` (PACK.KEY=VALUE) that are for this pack. If a key is assigned
// twice, the later value wins. Unless `release` is 0, also gives each document the apiVersion that
// this minor release serves.
MUST_USE bool pack_fill(Arena *arena, Pack *pack, const StrVec *assignments, int release,
                        Diag *diag);

// Like pack_fill, for a map from setting to value, which may be absent. A failure points at the key
// or the value that is wrong, or else at the map.
MUST_USE bool pack_fill_from_map(Arena *arena, Pack *pack, Node settings, int release, Diag *diag);

// Those of `assignments` that are for a built-in pack, as the map that pack_fill_from_map takes.
MUST_USE bool pack_assignments_as_map(Arena *arena, Str name, const StrVec *assignments, Value *out,
                                      Diag *diag);

// Fails if an assignment is malformed, or is not for one of the `chosen` packs.
MUST_USE bool pack_check_assignments(Arena *arena, const StrVec *assignments, const StrVec *chosen,
                                     Diag *diag);

// Prepares the pack for `kubectl apply`: writes the options' selectors and excluded namespaces into
// its bindings. Fails if the options' release lacks one of the pack's kinds.
MUST_USE bool pack_export(Arena *arena, Pack *pack, const PolicyOptions *options, Diag *diag);

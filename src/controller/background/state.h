// controller/background/state.h: what the reconcilers must remember across restarts. It is kept in
// the ConfigMaps NAME-state-0 and so on, which only the holder of the Lease writes.
//
// An entry is a small JSON value under a section and a key. Changes are made in memory, and
// state_store_save writes the ConfigMaps that have changed. Whoever may read ConfigMaps in usher's
// namespace can read the entries, so they must reveal nothing of a Secret.
#pragma once

#include "controller/background/background.h"
#include "kube/store.h"
#include "source/well_known.h"

// Start from {0}. The members are private.
typedef struct {
    bool is_loaded;
    struct {
        KubeStore *entries; // the namespace of an entry is its section, and the name is its key
        size_t bytes;       // as JSON
        bool is_changed;
    } shards[USHER_STATE_SHARDS];
} StateStore;

// The one store that all reconcilers share.
StateStore *background_store(Background *background);

// Reads the ConfigMaps, unless that has been done. It blocks, and must have succeeded before any
// function below is called.
MUST_USE bool state_store_load(Background *background, Diag *diag);

// For a command that has no controller. Either takes the place of state_store_load.
MUST_USE bool state_store_read(StateStore *store, KubeSession *session,
                               const BackgroundOptions *options, Diag *diag);
MUST_USE bool state_store_make_empty(StateStore *store, Diag *diag);

// Absent if there is no such entry. It is valid until the entry is changed.
Value state_store_get(const StateStore *store, Str section, Str key);

// The keys of a section, copied.
StrVec state_store_keys(const StateStore *store, Arena *arena, Str section);

// An equal value changes nothing.
MUST_USE bool state_store_put(StateStore *store, Str section, Str key, Value value, Diag *diag);
void state_store_remove(StateStore *store, Str section, Str key);

bool state_store_is_changed(const StateStore *store);

// It blocks. After a failure, the changes are still there to be saved.
MUST_USE bool state_store_save(Background *background, Diag *diag);

void state_store_free(StateStore *store);

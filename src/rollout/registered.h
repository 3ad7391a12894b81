// rollout/registered.h: reads from an installation's webhook configurations how far each of its
// policies has come. Every call blocks.
#pragma once

#include "install/target.h"
#include "rollout/inventory.h"

typedef enum {
    STATE_REGISTERED,
    STATE_PENDING,
    STATE_REFUSED,   // the API server does not accept its webhook
    STATE_LAST_GOOD, // its source is invalid, and its webhook stays registered
    STATE_INVALID,
    STATE_UNSUPPORTED,
    STATE_BACKGROUND, // it needs no webhook, since it acts only on stored objects
    STATE_LEFT,       // likewise, and its own engine still does that
    STATE_INACTIVE,   // it has loaded, and nothing puts it in force
    STATE_COUNT,
} PolicyState;

typedef struct {
    bool exists;     // the validating configuration does
    bool is_claimed; // a server has written to it at some time
    bool is_current; // the server has seen the ConfigMaps as they are
    bool is_probing; // a new binding does not fail closed yet
    Str refused;     // as in USHER_REFUSED_ANNOTATION, if it is current

    // Private.
    Value configurations[ADMISSION_PHASE_COUNT];
    Value bindings;  // from the address of each that needs a webhook to whether it is registered
    Value documents; // has the keys of the documents that are registered
    Value by_source; // from the key of a source to the ids that are registered from it
} Registered;

// `config_maps` is a list of NAME-config and of the ConfigMaps that hold policies.
MUST_USE bool registered_read(const InstallTarget *target, Arena *arena, Value config_maps,
                              Registered *out, Diag *diag);

// What the replicas adopt, which includes what their own flags add to NAME-config. Empty unless the
// registration is current and its state says so.
Adoption registered_adoption(Arena *arena, InstallId id, const Registered *registered);

// Compares the catalog with what is registered. The functions below need this to have been called.
void registered_compare(Arena *arena, Registered *registered, const Catalog *catalog);

// Never gives STATE_LEFT, which depends on more than usher's own webhooks.
PolicyState registered_state(Arena *arena, const Registered *registered,
                             const InventoryEntry *entry);

// A list of the ids of the bound policies that are registered from the entry's source.
Value registered_ids(const Registered *registered, const InventoryEntry *entry);

// False if no server has ever registered, and the Deployment has no pod that could become one.
bool registered_expects_server(const InstallTarget *target, const Registered *registered);

// Waits until the server has registered the ConfigMaps as they are, or has been refused.
// *is_settled is false if `deadline`, a time of clock_monotonic_millis, came first.
MUST_USE bool registered_wait(const InstallTarget *target, uint64_t deadline, bool *is_settled,
                              Diag *diag);

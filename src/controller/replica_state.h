// controller/replica_state.h: what the files of controller/manager.h share.
// Arrays of two are for validating and for mutating, in that order.
#pragma once

#include "controller/herald.h"
#include "controller/manager.h"
#include "controller/permissions/check.h"
#include "controller/policies/groups.h"
#include "controller/policies/handler.h"
#include "controller/registration/connectivity.h"
#include "host/log.h"
#include "kube/informer.h"

// One of a round's requests.
typedef struct {
    Manager *replica;
    KubeCall *call;
    KubeReply reply;
} Exchanged;

typedef enum {
    CALL_VALIDATING,
    CALL_MUTATING,
    CALL_POLICIES,
    CALL_CONFIG,
    CALL_SECRET,
    CALL_PAST,
    CALL_GROUPS,
    CALL_WRITE,
    CALL_COUNT,
} CallSlot;

typedef void RoundStep(Manager *replica);

// One webhook configuration, in one round.
typedef struct {
    Value object; // absent if it does not exist
    Record record;
    Plan plan;
    bool is_frozen; // the plan is the entries that it has
    bool is_vetted; // the API server has shown what it makes of the plan's conditions
    uint64_t aim;   // a hash of what it is to hold
} Registration;

typedef struct {
    Arena arena;
    Exchanged calls[CALL_COUNT];
    size_t calls_open;
    RoundStep *next;

    Registration registrations[2];
    Trust trust;
    Value config_maps; // a list: the policies, and NAME-config
    Str sources;
    RoutesInput routes;
    bool mutating; // which configuration is being written
    TlsBundle written;
    const char *secret_change;
    bool has_failed, is_contested;
    uint64_t again_in; // milliseconds
} Round;

// Slows down a contest with another writer, who keeps undoing the same thing.
typedef struct {
    unsigned count;
    uint64_t last_at;
} Repairs;

// Material that outlives a round.
typedef struct {
    Arena arena;
    TlsBundle material;
} Kept;

// Whether usher has the rights that the catalog needs, asked once for each catalog.
typedef struct {
    Arena arena;
    RightsCheck check;
    Herald herald;
    bool is_due, has_news;
} Audit;

// The two configurations, the policies, NAME-config and the Secret.
#define WATCH_COUNT 5

// What went wrong last, so that it is logged once.
typedef enum {
    TROUBLE_READING,
    TROUBLE_SECRET,
    TROUBLE_VALIDATING,
    TROUBLE_MUTATING,
    TROUBLE_NARROWED_VALIDATING,
    TROUBLE_NARROWED_MUTATING,
    TROUBLE_COUNT,
} Trouble;

struct Manager {
    ManagerOptions options;
    Str config_name, secret_name;
    FactResolver *facts;
    KubeClient *client;
    WebhookServer *server;
    KubeInformer *watches[WATCH_COUNT];
    Errands errands;
    Prober prober;
    Herald herald;
    Audit audit;

    Round round;
    uv_timer_t timer;
    bool is_in_round, is_wanted_again, is_leaving;
    uint64_t round_began_at;
    unsigned failures; // rounds in a row
    uint64_t troubles[TROUBLE_COUNT];

    Snapshot *catalog, *routes;
    Buf catalog_key;
    Kept accepted, served;
    bool may_not_own_secret;
    Repairs secret_repairs, repairs[2];
    uint64_t settled[2]; // a hash of what each configuration was last seen to hold, as it should

    // Other threads read these.
    atomic_bool has_policies, has_certificate, is_registered;
    atomic_size_t broken_count, entry_counts[2];
    _Atomic uint64_t write_count, repair_count;
};

void manager_publish(Manager *replica, Snapshot *routes);

// ---- round.c ----

// Starts a round soon, or after the one under way. Takes the replica.
void round_want(void *data);
void round_cancel(Manager *replica);

// Sends one of a step's requests. When all have their replies, `next` runs.
void round_send(Manager *replica, CallSlot slot, KubeRequest request, RoundStep *next);

// Every chain of steps ends in this.
void round_end(Manager *replica);

void round_again_in(Manager *replica, uint64_t millis);
void round_again_at(Manager *replica, int64_t unix_seconds);

// Logs, unless this trouble was the same the last time. NULL says that it is over.
void round_complain(Manager *replica, Trouble trouble, LogLevel level, const char *message,
                    const Diag *diag);

// Notes a failed write. A conflict is no failure: it only calls for another round.
void round_note_refusal(Manager *replica, Trouble trouble, const char *message,
                        const KubeReply *reply);

// Whether to repair now. If not, asks for a round at the time to.
bool round_may_repair(Manager *replica, Repairs *repairs);

KubeRequest round_list_policies(Manager *replica);
KubeTarget round_configuration(const Manager *replica, bool mutating);

// ---- The steps, in order. Each goes on to the next, or ends the round. ----

void loader_run(Manager *replica);
void keeper_run(Manager *replica);
void registrar_run(Manager *replica);

// ---- audit.c ----

// In each round, once the catalog is loaded. It makes an Event of each right that is missing.
void audit_run(Manager *replica);
void audit_close(Manager *replica);

// ---- keeper.c ----

// As serving_cert_set does with `name`.
MUST_USE bool keeper_present(Manager *replica, Str name, TlsBundle material, Diag *diag);
void keeper_check_trust(Manager *replica);

// controller/background/internal.h: the state that the parts of the manager share, and what
// controller/status needs of it.
#pragma once

#include "base/hash.h"
#include "controller/background/activity.h"
#include "controller/background/manager.h"
#include "controller/background/state.h"
#include "controller/report.h"
#include "facts/cluster.h"
#include "host/file_watch.h"
#include "host/loop.h"
#include "kube/informer.h"
#include "kube/lease.h"
#include "kube/rate_limiter.h"
#include "source/adopted_watch.h"
#include "source/installed.h"

#define BACKGROUND_MAX_RECONCILERS 8

typedef struct {
    const BackgroundReconciler *type; // NULL ends the array
    void *self;                       // NULL unless it is open, and has work
    bool is_open;
    LoggedProblem open_problem;
    uint64_t passes, failed_passes;
} ReconcilerSlot;

// An adopted object as it was when the policies were loaded, whether or not it was valid.
typedef struct {
    KubeObjectRef ref;
    uint64_t hash;  // from adopted_version_hash
    Gvk named_kind; // from policy_template_kind
} AdoptedVersion;

typedef VEC(AdoptedVersion) AdoptedVersionVec;

static inline uint64_t adopted_version_hash(Str uid, Value content) {
    return hash_combine(hash_str(uid), value_hash(content));
}

// The policies that were loaded from files. It is allocated on the heap.
typedef struct {
    Arena arena;
    LoadedPolicies loaded;
} LoadedFiles;

// The catalogs that were loaded from all sources. It is allocated on the heap.
typedef struct {
    Arena arena;
    InstalledPolicies policies;
    Str digest;
    AdoptedVersionVec adopted;
} LoadedCatalogs;

typedef enum {
    POLICIES_UNDECIDED, // it is not known yet whether there is an installation
    POLICIES_FROM_INSTALLATION,
    POLICIES_FROM_FLAGS,
} PolicyOrigin;

// Where the policies come from, and what was last read from there.
typedef struct {
    PolicyOrigin origin;
    FileWatch file_watch;
    uv_timer_t poll_timer;
    LoadedFiles *files;         // the last good ones
    LoadedFiles *catalog_files; // those that `catalogs` points into, which may be the same
    bool has_broken_files;

    KubeInformer *informers[2]; // of the policy ConfigMaps, and of NAME-config
    AdoptedWatch *adopted;
    bool has_seen_config;
    Diag failure; // why the last read failed; empty if it succeeded
    LoggedProblem logged_failure;
    LoadedCatalogs *catalogs; // NULL until the first read has succeeded

    Arena missing_arena;
    MapBuilder missing_since; // from the key of a policy to when it was first found missing
} PolicyFollower;

// The other engines' webhook configurations. Each set of engines has a bit for each index in
// `policy_engines`.
typedef struct {
    KubeInformer *informers[2];
    unsigned running, unknown;
} OldEngines;

// The text of /metrics, which the loop writes when the server's thread asks for it.
typedef struct {
    uv_async_t wakeup;
    uv_mutex_t lock;
    uv_cond_t written;
    bool is_wanted;
    Buf text;
} MetricsExchange;

typedef enum {
    WRITE_SUCCEEDED,
    WRITE_CONFLICTED,
    WRITE_FAILED,
    WRITE_RESULT_COUNT,
} WriteResult;

struct Background {
    const BackgroundManagerOptions *given;
    BackgroundOptions options;
    Arena *arena; // lasts as long as the process
    KubeSession *session;
    KubeClient *client;
    FactCluster cluster;

    // manager.c
    ControllerScheduler scheduler;
    uv_signal_t signals[LOOP_SIGNAL_COUNT];
    uv_timer_t sleep_timer, abort_timer;
    uv_async_t lease_wakeup;
    KubeLease *lease; // NULL until the policies are loaded
    uint64_t term;    // of the Lease, in which the reconcilers run; 0 on a standby
    uint64_t acquisitions;
    bool is_stopping, has_failed;
    _Atomic uint64_t pass_started_at; // 0 between passes

    // endpoint.c
    WebhookServer *server;
    _Atomic(const char *) why_not_ready;
    MetricsExchange metrics;

    // reconcilers.c
    ReconcilerSlot reconcilers[BACKGROUND_MAX_RECONCILERS + 1];
    ReconcilerSlot *active; // the one whose code is running, or NULL

    // policies.c, with sources.c and old_engines.c
    Controller loader;
    PolicyFollower sources;
    OldEngines old_engines;
    BackgroundPolicies policies; // all zero until discovery has been read
    Arena *discovery_arena;
    bool are_policies_current; // when `policies` was last set
    uint64_t read_in_term;     // the term in which the last read began

    // writes.c
    KubeRateLimiter rate_limiter;
    uint64_t writes[WRITE_RESULT_COUNT];
    uint64_t write_abandoned_at; // when a write was last left without an answer; 0 for never

    StateStore store; // state.c

    // notes.c
    ActivityTable activity;
    // For controller/status; may be NULL. `concerns_source` means that the problems or the time of
    // the last run have changed. It must not block.
    void (*on_activity)(void *data, const PolicyActivity *activity, bool concerns_source);
    void *activity_data;
};

// ---- manager.c ----

// Runs the loop for `millis` at most. It returns earlier if `scheduler.has_new_work` is set.
void background_sleep(Background *background, uint64_t millis);

// Reports why the process cannot start, and stops it.
void background_fail_to_start(Background *background, const Diag *diag);

// Starts the election, unless it has started. It blocks.
void background_start_election(Background *background);

// How much longer the reconcilers may write. 0 if they may not.
uint64_t background_lease_time_left(const Background *background);

// ---- endpoint.c: health and metrics ----

MUST_USE bool background_open_endpoint(Background *background, Diag *diag);
void background_close_endpoint(Background *background);

// ---- metrics.c ----

void background_add_metrics(const Background *background, Buf *out);

// ---- reconcilers.c ----

void background_list_reconcilers(Background *background);

// Opens those that are not open, and calls `on_policies_change` for each that it has opened, or
// with `has_changed` for all. Returns whether all are open.
bool background_update_reconcilers(Background *background, bool has_changed);
void background_close_reconcilers(Background *background);
bool background_are_reconcilers_open(const Background *background);
void background_on_fact_change(void *background, Gvk kind, Str key);

// ---- policies.c: gives the reconcilers their BackgroundPolicies ----

// The keys of `loader`.
#define LOADER_READ STR("read")         // read the policies again
#define LOADER_FILES STR("files")       // load the files again, and then read
#define LOADER_PUBLISH STR("publish")   // discovery or the old engines may have changed
#define LOADER_ANNOUNCE STR("announce") // call `on_policies_change`, even if nothing has changed

// Reports its own failure.
MUST_USE bool background_open_policies(Background *background);
void background_close_policies(Background *background);

// Watches what the reconcilers' evaluations need, which on a standby is nothing. False if memory
// has run out.
bool background_watch_facts(Background *background);

// ---- sources.c: reads and follows the policies ----

// Reports its own failure.
MUST_USE bool background_open_sources(Background *background);
void background_close_sources(Background *background);
void background_reload_files(Background *background);

// Reads the sources afresh, and loads nothing. It blocks.
MUST_USE bool background_read_sources(Background *background, Arena *arena, InstalledSources *out,
                                      Diag *diag);

// What a new load has replaced, and the reconcilers may still point into.
typedef struct {
    LoadedCatalogs *catalogs;
    LoadedFiles *files;
} ReplacedPolicies;

// Reads the sources, and loads them if they have changed. Returns false if the read has to be
// repeated. It blocks.
bool background_load_sources(Background *background, Arena *scratch, ReplacedPolicies *out);
void background_free_replaced(ReplacedPolicies replaced);

// ---- old_engines.c ----

// Brings `old_engines` up to date for the loaded config, and returns whether it has changed.
bool background_update_old_engines(Background *background);
void background_close_old_engines(Background *background);

// ---- writes.c ----

// Why no write may be sent now, or NULL. Its argument is the Background.
const char *background_refuse_write(void *background);

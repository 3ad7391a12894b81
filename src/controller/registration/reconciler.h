// controller/registration/reconciler.h: takes the policies from their sources to the webhook
// server and into the two webhook configurations. One pass does this, in order:
//
// 1. Read both configurations, then any adopted objects, and then the ConfigMaps and the Secret
//    (manager.h says why). The ConfigMaps come last, so that their resourceVersion is one at which
//    the API server's history has the adopted objects too.
// 2. Load the policies (policies/loader.h), and plan their webhooks (registration/decide.h).
// 3. Give the server the planned groups, so that it can answer before any webhook calls it.
// 4. Write the mutating configuration and then the validating one (registration/writer.h). So when
//    the annotations of the validating configuration say "complete", that is true of both.
//
// An installer writes one ConfigMap after another, and each write waits for a pass to check it. So
// for some time after steps 2 and 3, a pass that comes for such a write ends after step 1 and the
// check, and one later pass loads the whole burst.
#pragma once

#include "controller/certs/reconciler.h"
#include "controller/policies/loader.h"
#include "controller/registration/connectivity.h"
#include "controller/registration/decide.h"
#include "controller/registration/refused_write.h"
#include "source/adopted_watch.h"

// What the reconciler remembers about one configuration from one pass to the next.
typedef struct {
    uint64_t applied_hash; // see RegistrationHistory
    RepairLimiter repairs;
    RefusedWrite refused;
    bool has_failed; // a request has failed since the configuration was last up to date
    bool is_stuck;   // the configuration cannot be written, not even in part
    LoggedProblem write_problem, narrowing_problem;
    atomic_size_t webhook_count;
} ConfigurationStatus;

typedef struct {
    KubeFetched fetched[ADMISSION_PHASE_COUNT], policies, config, secret, past_policies;
    Adoption adoption; // by which `adopted` is listed
    PolicyEngineVec engines;
    AdoptedObjects adopted, past_adopted;
    PolicyLoaderInput input;
    Registration registration;
    GroupTableInput groups;
    AdmissionPhase phase; // of the configuration that is being written
    RegistrationDecision decision;
    KubeReply reply;
    bool is_throttled;
    Str write_error; // of the write that started the search
    RefusalSearch search;
    Arena dry_run_arena;
} RegistrationPass;

typedef struct {
    Controller controller;
    PolicyLoader *policies;
    CertReconciler *certs;
    ConnectivityProbe connectivity;
    AdoptedWatch *watch; // NULL until something is adopted
    KubeEventRecorder events;
    RegistrationPass pass;
    ConfigurationStatus statuses[ADMISSION_PHASE_COUNT];
    LoggedProblem read_problem;
    uint64_t next_load_at; // in the loop's milliseconds
    bool is_load_postponed;
    atomic_bool is_complete;
    _Atomic uint64_t write_count;
} RegistrationReconciler;

// Returns false if memory has run out.
MUST_USE bool registration_reconciler_open(RegistrationReconciler *self,
                                           const ControllerContext *context, PolicyLoader *policies,
                                           CertReconciler *certs);
void registration_reconciler_close(RegistrationReconciler *self);

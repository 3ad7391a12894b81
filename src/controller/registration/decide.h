// controller/registration/decide.h: the decisions of the registration reconciler, as pure functions
// from the observed state to the request to send and the requeue to ask for.
// Results live in the arena, which the caller checks.
#pragma once

#include "controller/configuration.h"
#include "controller/registration/plan.h"

typedef struct {
    Str subject; // "policy 'p' with binding 'b'", or the kind of the configuration
    Str error;
} RegistrationRefusal;

// What one pass knows. Arrays are indexed by AdmissionPhase.
typedef struct {
    // The caller sets these.
    WebhookConfiguration configurations[ADMISSION_PHASE_COUNT];
    const Catalog *catalog;
    bool has_invalid_config_maps; // NAME-config counts too
    Str sources_digest;           // from config_map_digest
    Str adopted_digest;           // of the adopted objects
    RegistrationRefusal unread;   // a kind of those that cannot be listed; empty if there is none
    Str sources_version;          // the resourceVersion of the list of ConfigMaps
    Str url;                      // as in PlanInput
    bool is_reachable;            // a connectivity probe has just succeeded
    Str required_cas;             // PEM
    int64_t ca_overlap;
    // After a refusal: what to register in place of what the policies need. NULL otherwise.
    const WebhookRequirementVec *accepted[ADMISSION_PHASE_COUNT];
    // What is not registered as it should be, and why. Both are empty if all is well.
    RegistrationRefusal refusals[ADMISSION_PHASE_COUNT];

    // registration_plan sets these.
    WebhookPlan plans[ADMISSION_PHASE_COUNT];
    bool is_frozen[ADMISSION_PHASE_COUNT];   // the existing webhooks stay, in place of the planned
    bool has_dry_run[ADMISSION_PHASE_COUNT]; // the API server has seen the planned matchConditions
} Registration;

// Plans the webhooks of both configurations.
void registration_plan(Arena *arena, Registration *registration);

typedef enum {
    REGISTRATION_COMPLETE,
    REGISTRATION_PROBING, // fail-closed policies are held back until usher is known to be reachable
    REGISTRATION_INCOMPLETE, // webhooks are frozen or refused, or something is missing
} RegistrationProgress;

RegistrationProgress registration_progress(const Registration *registration);

// The values of USHER_PROGRESS_ANNOTATION.
extern const char *const registration_progress_names[];

typedef enum {
    REGISTRATION_MISSING, // the configuration does not exist, and usher never creates one
    REGISTRATION_UP_TO_DATE,
    REGISTRATION_DRY_RUN,   // send the patch as a dry run, and call registration_take_dry_run
    REGISTRATION_UPDATE,    // send the patch
    REGISTRATION_REPAIR,    // send the patch, which undoes the change of another writer
    REGISTRATION_THROTTLED, // a repair is needed, but it has to wait
} RegistrationAction;

// What the replica remembers about one configuration from earlier passes.
typedef struct {
    uint64_t applied_hash;    // the `desired_hash` that the configuration was last seen to match
    uint64_t repair_delay_ms; // from repair_limiter_delay
} RegistrationHistory;

typedef struct {
    RegistrationAction action;
    Value patch; // a JSON merge patch, with the observed resourceVersion as its precondition
    uint64_t desired_hash;
    Str narrowed_webhook; // the name of a webhook whose selectors have another writer's terms
    ReconcileResult requeue;
} RegistrationDecision;

// Decides what to do about one configuration. It is called again after a dry run.
RegistrationDecision registration_decide(Arena *arena, const Registration *registration,
                                         AdmissionPhase phase, RegistrationHistory history,
                                         int64_t now_unix_ms);

// For a validating configuration whose webhooks cannot be written: a patch of only the annotations
// that say so. Absent if they say so already.
Value registration_failure_patch(Arena *arena, const Registration *registration);

typedef enum {
    DRY_RUN_DECIDE_AGAIN,     // the plan now lacks any matchConditions that the API server refused
    DRY_RUN_NEEDS_API_GROUPS, // the API server drops all matchConditions: set `api_groups`
    DRY_RUN_FAILED,
} DryRunOutcome;

// No later pass remembers the outcome, so replicas agree even across an upgrade of the API server.
DryRunOutcome registration_take_dry_run(Registration *registration, AdmissionPhase phase,
                                        const KubeReply *reply);

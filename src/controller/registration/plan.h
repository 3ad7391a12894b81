// controller/registration/plan.h: groups the requirements of one phase into webhooks.
//
// A webhook's name is a digest of what its members have in common. Its path also has a digest of
// who those members are (controller/registration/group_name.h). So a path means the same bound
// policies to every replica, even to one with older or newer ConfigMaps, and the webhooks that the
// API server has at any one moment call each bound policy exactly once. Both digests are released,
// and must not change.
//
// etcd stores no object over 1.5 MiB. So if there would be too many webhooks, those that differ
// only in their selectors are merged under a wider selector. usher matches each policy itself
// anyway. Tenants' webhooks are merged first, and never with those of the other policies.
//
// Pure; results live in the arena, which the caller checks.
#pragma once

#include "controller/registration/requirement.h"

// Webhooks are merged if a configuration would have more than this many, or be larger than this.
#define PLAN_MAX_WEBHOOKS 256
#define PLAN_MAX_SIZE MIB

// What the members of one webhook have in common.
typedef struct {
    bool fails_closed, reinvoked;
    // In a shared webhook such members would change the order of the enforced mutations, and could
    // make the call time out.
    bool warn_only;
    bool lists_kinds;      // each member has `kinds`
    bool is_for_templates; // each member judges the pod templates of workloads
    Str versions;
    Str engine;
    Str tenant; // from requirement_tenant, or "*" if those of several namespaces are merged
    int64_t timeout_seconds;
    Value namespace_terms, object_terms; // these include the selectors of NAME-config
} WebhookKey;

typedef struct {
    Str name; // without USHER_WEBHOOK_SUFFIX
    Str group;
    WebhookKey key;
    Value rules;
    bool is_exact;
    Value policy_conditions; // matchConditions that spare usher the calls which no member needs
} PlannedWebhook;

typedef struct {
    const UsherConfig *config;
    AdmissionPhase phase;
    Str url; // at which the API server calls usher; if empty, it calls the Service
    WebhookRequirementVec requirements;
    // A map from the id of each requirement that may fail closed. The others are held back: they
    // are registered with failurePolicy Ignore for now. If the map is absent, none is held back.
    Value may_fail_closed;
    bool tenants_fail_closed; // the validator's webhook for tenants is registered so already

    StrVec registered_groups; // their names; a group keeps its name while its content is the same
    Value nonce;              // for new names; it must differ from that of any earlier write
    bool omits_revisions;     // plan as the first release did: no revisions, and no merging
    size_t ca_bundle_size;    // in each webhook, as it will be written
} PlanInput;

typedef struct {
    PlanInput input;
    VEC(PlannedWebhook) webhooks; // in the validating phase, the policy validator comes first
    WebhookGroupVec groups;       // in the same order, without the policy validator
    bool holds_back;
    // Set this to the reply to GET /apis if the API server drops matchConditions. The webhooks then
    // have none, and a rule that needs one to narrow the API group "*" lists these groups instead.
    Value api_groups;
} WebhookPlan;

WebhookPlan plan_make(Arena *arena, const PlanInput *input);

// The list `webhooks` of a configuration, with every default written out, but with no caBundle.
Value plan_to_json(Arena *arena, const WebhookPlan *plan);

typedef enum {
    PLAN_LIST_WHERE_EXCLUDED, // only in the rules that would match an excluded resource
    PLAN_LIST_EVERY_WILDCARD,
} PlanListing;

// Replaces the API group "*" in the rules with the groups that are served and not excluded.
// `api_groups` is the reply to GET /apis.
Value plan_list_api_groups(Arena *arena, const UsherConfig *config, Value api_groups, Value rules,
                           PlanListing listing);

// The name of the group that a registered webhook calls.
Str plan_group_of(Value webhook);

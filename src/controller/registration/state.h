// controller/registration/state.h: the registration state, which is JSON in an annotation of each
// webhook configuration. It tells a replica what happened before the replica started, or while it
// was not looking. docs/registration.md has the format, which is released: a replica that wrote the
// same state in different bytes would keep overwriting those of another release.
//
// Pure; results live in the arena, which the caller checks.
#pragma once

#include "controller/certs/ca_bundle.h"
#include "controller/registration/requirement.h"

// A write that began before a webhook was replaced may still call that webhook for this long.
#define REGISTRATION_RETIRED_SECONDS 60

// All annotations of an object together may have 256 KiB.
#define REGISTRATION_STATE_MAX_SIZE (200 * KIB)

typedef struct {
    WebhookGroupVec groups;  // one for each registered webhook, except for the policy validator
    WebhookGroupVec retired; // the groups that were replaced most recently, newest first
    Str sources_version;     // a resourceVersion of the ConfigMaps that `groups` was planned from
    Value config;            // the data of the last valid NAME-config; absent if it had none
    PublishedCaVec cas;
    bool has_groups;        // false if the annotation is missing, unreadable or truncated
    bool has_other_engines; // as in Catalog; the first release never writes it
    bool is_truncated;      // the groups did not fit, so none is stored
    bool omits_tenants;     // the groups fitted only without those of tenants

    // The members of the groups that are not stored, if they come from an invalid adopted object.
    // To format a state, give those of all groups.
    WebhookRequirementVec kept;
    // If truncated: a digest for each cluster-scoped adopted object that has a registered binding,
    // or `true` if not even those fit. Absent if there is none.
    Value adopted;
} RegistrationState;

// An annotation that is missing or unreadable gives an empty state.
RegistrationState registration_state_parse(Arena *arena, Str annotation);

// The groups, and a last one for the `kept` members. That is what requirements_of takes.
WebhookGroupVec registration_state_members(Arena *arena, const RegistrationState *state);

// Whether the state leaves out this binding, if it is registered.
bool registration_state_omits(const RegistrationState *state, const WebhookRequirement *member);

// For a truncated state: whether the cluster-scoped adopted object with this key may be registered.
bool registration_state_may_have(Arena *arena, const RegistrationState *state, Str source_key);

// The annotation for `next`. Its retired groups are worked out here, from those of `old` that
// `next` lacks. If the two have the same groups, the old retired groups and version are kept, so
// that the annotation does not change.
Str registration_state_format(Arena *arena, const RegistrationState *old, RegistrationState next,
                              int64_t now);

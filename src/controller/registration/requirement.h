// controller/registration/requirement.h: what one bound policy needs from its webhook.
//
// Requirements are stored in the registration state (controller/registration/state.h). That lets a
// replica keep a binding registered even though the binding's source no longer loads. A requirement
// leaves out what NAME-config adds to every webhook.
//
// Pure; results live in the arena, which the caller checks.
#pragma once

#include "source/catalog.h"

typedef struct {
    Str id;                            // "POLICY/BINDING", from Catalog.bound_ids
    Str policy_source, binding_source; // keys, from source_key
    Str revision; // a digest of all its documents; empty in a state that the first release wrote
    bool fails_closed;
    bool warn_only;          // as in PolicyBinding
    bool reinvoked;          // reinvocationPolicy: IfNeeded
    bool is_exact;           // matchPolicy: Exact
    Str versions;            // from webhook_rules_versions
    Value kinds;             // from webhook_rules_kinds
    Str engine;              // whose exclusions apply, for engine_exclusions_named; may be empty
    int64_t timeout_seconds; // 0 for the default

    // These go into the webhook as they are, so they are lists in the API's own form. All but the
    // rules are absent if they are empty.
    Value rules;
    Value namespace_terms, object_terms; // the matchExpressions of the two selectors
    Value match_conditions;              // only those that the API server can safely evaluate
} WebhookRequirement;

typedef VEC(WebhookRequirement) WebhookRequirementVec;

// The bound policies that one webhook calls. The name is the last part of that webhook's path.
typedef struct {
    Str name;
    WebhookRequirementVec members; // in a retired group, only their `id` is known
    Str sources_version;           // a resourceVersion at which the ConfigMaps had these members
    int64_t retired_at;            // when its webhook was replaced, in seconds since 1970, or 0
} WebhookGroup;

typedef VEC(WebhookGroup) WebhookGroupVec;

// A map from the name of each group to its index.
Value webhook_groups_by_name(Arena *arena, const WebhookGroupVec *groups);

// The requirements of one phase, ordered by id. `registered` comes from the registration state.
// For an invalid source, a registered requirement takes precedence over one from the source's last
// good version, because not every replica has that version.
WebhookRequirementVec requirements_of(Arena *arena, const Catalog *catalog, AdmissionPhase phase,
                                      const WebhookGroupVec *registered);

// Orders them by id.
void requirements_sort(WebhookRequirementVec *requirements);

// The copy shares no memory with the original.
WebhookRequirement requirement_copy(Arena *arena, WebhookRequirement requirement);

// The source of the requirement's policy or binding, if one of them is invalid. Otherwise NULL.
const CatalogSource *requirement_invalid_source(const Catalog *catalog,
                                                const WebhookRequirement *requirement);

// The namespace of the policy if that is an adopted object which a tenant may write, or empty.
Str requirement_tenant(const WebhookRequirement *requirement);

// Adds the terms of a label selector to a list of matchExpressions, and sorts the result.
Value requirement_add_terms(Arena *arena, Value terms, Value selector);

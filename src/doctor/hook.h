// doctor/hook.h: reads webhooks from their configurations, and answers questions about one.
#pragma once

#include "doctor/evidence.h"

// Appends the hooks of a webhook configuration or of a CRD, with the API server's defaults, so a
// manifest will do. They borrow from `holder`, and have no backend yet. False if the arena is full.
MUST_USE bool hooks_read(Arena *arena, Value holder, HookVec *out);

// "mutating", "validating" or "conversion".
const char *hook_kind_name(const Hook *hook);

// Its holder's resource, for kubectl: "validatingwebhookconfiguration".
Str hook_resource(const Hook *hook);

// A JSON Pointer into its holder: "/webhooks/2/" and `field`.
Str hook_pointer(Arena *arena, const Hook *hook, const char *field);

// "hooks/web:443", or the origin of its URL.
Str hook_target(Arena *arena, const Hook *hook);

// The field manager that last wrote one of its fields, such as "namespaceSelector", or empty.
Str hook_field_manager(Arena *arena, const Hook *hook, const char *field);

// The version in which a conversion webhook's CRD stores its objects.
Str hook_stored_version(const Hook *hook);

// Whether no request can call it: it has no rules, or its CRD has one version.
bool hook_is_dormant(const Hook *hook);

// Whether the API server is known to have had an answer from it just now. That may have come over
// an old connection, and from one replica.
static inline bool hook_is_proven(const Hook *hook) {
    return hook->proof.len > 0;
}

// When the configuration or a pod last changed, either of which may have been the cure.
int64_t hook_last_change(const Hook *hook);

// The first failed call with that symptom, or NULL.
const CallFailure *hook_failure(const Hook *hook, Symptom symptom);

// The first endpoint that answered the knock, or NULL.
const Endpoint *hook_answering_endpoint(const Hook *hook);

typedef enum {
    HOOK_CALLED,
    HOOK_NOT_MATCHED,     // by rules or selectors: see `match`
    HOOK_CONDITION_FALSE, // see `condition`
    HOOK_CONDITION_ERROR, // as the API server would have it
    HOOK_MATCH_UNKNOWN,   // it takes a fact that the view lacks
} HookOutcome;

typedef struct {
    HookOutcome outcome;
    Match match;
    Value condition; // the entry of matchConditions that decided
    Str why;         // one sentence with no full stop, unless it is called
} HookMatch;

// Whether the API server would call it: rules, selectors and matchConditions.
HookMatch hook_match(Arena *arena, const ClusterView *view, const Hook *hook,
                     const Request *request);

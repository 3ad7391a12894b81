// controller/registration/refused_write.h: what a replica remembers of its last search for the
// bindings that the API server refuses (controller/registration/refusal.h). That holds only for the
// policies and the configuration that it was found with, and only for a minute.
//
// Pure; times are in milliseconds.
#pragma once

#include "controller/registration/decide.h"
#include "controller/registration/refusal.h"

#define REFUSED_WRITE_HOLDS_MS 60000
#define REFUSED_WRITE_MAX_MEMORY (512 * MIB)

// Start from {0}.
typedef struct {
    Arena arena;
    uint64_t expires_at; // 0 if nothing is remembered
    Str sources_digest, adopted_digest, resource_version;
    WebhookRequirementVec accepted;
    VEC(RefusalChange) changes; // those that were refused
} RefusedWrite;

// Remembers `accepted`, and adds the refusals of `search` to those that it has. The registration's
// plan may point into the old memory, and must not be used afterwards. Returns false, and remembers
// nothing, if memory has run out.
MUST_USE bool refused_write_keep(RefusedWrite *self, const Registration *registration,
                                 AdmissionPhase phase, const RefusalSearch *search,
                                 const WebhookRequirementVec *accepted, uint64_t now);

// Whether what is remembered still holds. If not, it is forgotten.
bool refused_write_holds(RefusedWrite *self, const Registration *registration, AdmissionPhase phase,
                         uint64_t now);

// This replica has written the configuration itself, so what is remembered goes on holding.
void refused_write_follow(RefusedWrite *self, const WebhookConfiguration *written);

void refused_write_forget(RefusedWrite *self);

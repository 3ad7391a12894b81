// controller/policies/validator.h: the entry that covers usher's own namespace. It answers probes,
// and refuses a policy ConfigMap that would not load. Pure; results live in the arena.
#pragma once

#include "policy/admit.h"
#include "source/catalog.h"

// The Event that a replica creates, as a dry run, to learn whether the API server can reach usher.
Value guard_probe(Arena *arena, Str namespace_name, Str token);

// Starts *out as an allowance, with the answer to a probe. Says whether the object must be checked.
bool guard_receive(Arena *arena, Str name, Str namespace_name, const AdmissionRequest *request,
                   Verdict *out);

typedef struct {
    Str refusal; // empty if there is none
    StrVec warnings;
} GuardFinding;

// Loads `config_map` among the others, the list `present`, in place of any of its name. Unless it
// is refused, *needs is set to those of the bound policies that it has a part in.
MUST_USE bool guard_check(Arena *arena, const Catalog *catalog, Value present, Value config_map,
                          GuardFinding *out, PolicyNeeds *needs, Diag *diag);

void guard_conclude(Arena *arena, const GuardFinding *finding, const AdmissionRequest *request,
                    Verdict *out);

// controller/policies/validator.h: the policy validator, which is the validating webhook
// guard.usher.internal for usher's own namespace, and guard-adopted and guard-tenants for the kinds
// of adopted engines. It refuses a policy ConfigMap or an adopted object that would not load, and
// it answers the connectivity probe. Pure; results live in the arena.
#pragma once

#include "policy/admit.h"
#include "policy/background.h"
#include "source/catalog.h"

// Starts *out as a verdict that allows the request, with the answer to any connectivity probe.
// Returns whether the request's object is a policy source that must be checked.
bool validator_receive(Arena *arena, Str name, Str namespace_name, const AdmissionRequest *request,
                       Verdict *out);

// Adds a warning if the object is a ConfigMap that has the annotation for warn mode, which counts
// only on the documents inside it. validator_receive does that for a ConfigMap that needs no check.
void validator_warn_of_mode(Arena *arena, Value object, Verdict *verdict);

// Whether an update of an adopted object leaves its spec alone.
bool validator_keeps_spec(const AdmissionRequest *request);

// Turns the refusal of an adopted object into a warning where usher must not stand in the way: in
// the mode `warn`, in which the old engine may still run what usher cannot, and for an update that
// leaves the spec of an object alone that is invalid already.
void validator_relax(Arena *arena, const Catalog *current, const PolicySource *candidate,
                     bool keeps_spec, Verdict *verdict);

// Whether a tenant may have written the object, so that its author's access has to be reviewed.
bool validator_is_of_tenant(Value object);

// Refuses a tenant's object for this reason, or only warns if `warn_only` is set.
void validator_forbid(Arena *arena, Str reason, bool warn_only, Verdict *verdict);

// What the candidate's bound policies need.
typedef struct {
    PolicyNeeds of_usher;
    PolicyAccessVec of_author; // see tenancy_add_author_accesses
} ValidatorNeeds;

// Loads `candidate` together with the `stored` sources, in place of any that has its key. `current`
// provides the config and the last good versions. Everything is loaded in `scratch`, and only the
// verdict is copied to `arena`, so that the caller can free the loaded policies at once. Sets
// *needs, in `scratch`, to what the candidate's bound policies need, or to nothing if it is
// refused. Returns false if either arena is full.
MUST_USE bool validator_check(Arena *scratch, Arena *arena, const Catalog *current,
                              const PolicySourceVec *stored, const PolicySource *candidate,
                              Verdict *out, ValidatorNeeds *needs);

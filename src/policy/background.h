// policy/background.h: what a policy does to stored objects, outside admission. It is worked out
// from the policy's text at load, so that the controller's watches and permissions can follow from
// it. Pure, and as immutable as the policy.
#pragma once

#include "data/build.h"
#include "data/scalar/cron.h"
#include "policy/policy.h"

typedef enum {
    VERB_GET = 1,
    VERB_LIST = 2,
    VERB_WATCH = 4,
    VERB_CREATE = 8,
    VERB_UPDATE = 16,
    VERB_PATCH = 32,
    VERB_DELETE = 64,
} PolicyVerb;

#define VERBS_TO_READ (VERB_GET | VERB_LIST | VERB_WATCH)

// The names of a set of PolicyVerb, as an RBAC rule lists them.
Value policy_verb_list(Arena *arena, unsigned verbs);

typedef enum {
    ACCESS_TRIGGER,   // objects whose changes make the policy run
    ACCESS_LOOKUP,    // objects that its expressions, or those of its exceptions, look up
    ACCESS_GENERATED, // objects that it makes
    ACCESS_TARGET,    // objects that it changes or deletes
} PolicyAccessRole;

// One set of objects that a policy reads or writes in the background.
typedef struct {
    PolicyAccessRole role;
    unsigned verbs; // PolicyVerb, or-ed
    // With `is_plural`, the `kind` is a resource, and any of the three parts may be "*".
    Gvk gvk;
    bool is_plural;
    Str subresource;    // what a target is patched through; empty for the object itself
    Str namespace_name; // empty for all; it means nothing for a cluster-scoped kind
    bool is_confined;   // it is for a namespaced policy, which may not use a cluster-scoped kind
    Str name;           // of the one object, as for a pull Secret; empty for all
} PolicyAccess;

typedef VEC(PolicyAccess) PolicyAccessVec;

// Whether the access is to objects of this kind, in this version.
bool policy_access_has_kind(const PolicyAccess *access, const KindInfo *kind);

// The labels by which an engine knows the objects that it generated.
typedef struct GeneratedLabels {
    const char *prefix; // of all these but the first
    const char *manager, *manager_value;
    const char *policy_name, *source_uid;
    const char *trigger_group, *trigger_version, *trigger_kind;
    const char *trigger_namespace, *trigger_name, *trigger_uid;
    const char *foreign;        // an object with this label belongs to another kind of policy
    const char *field_managers; // under which the engine writes; words separated by spaces
} GeneratedLabels;

// When and how a deleting policy deletes.
typedef struct {
    Str written; // the schedule, as its author wrote it
    CronSchedule schedule;
    const char *propagation; // NULL for the API server's default
} PolicyDeletion;

// The API server's propagationPolicy of this name, as a static string. NULL if it has none.
const char *policy_propagation_named(Str name);

// Which stored objects a mutating policy changes: see scan/existing.h.
typedef struct {
    MatchCriteria match;
    NamedExpressionVec conditions;
    Expression finder; // gives the targets for a trigger; has no program if they are listed
    unsigned reads;    // as in Policy, for these expressions
    CelLookupVec lookups;
    bool has_triggers;
    bool needs_trigger; // what it does depends on the trigger, so it cannot run without one
} PolicyExisting;

struct PolicyBackground {
    PolicyAccessVec accesses;       // policy_add_accesses adds the lookups of its expressions
    const PolicyDeletion *deletion; // only for a deleting policy
    const PolicyExisting *existing; // only for a mutating policy

    // The rest is for a generating policy. It runs for triggers that are older than itself unless
    // the policy `skips_background`.
    bool synchronizes;
    bool orphans;              // its objects stay when the policy is deleted
    bool ignores_own_triggers; // an object that a policy generated triggers nothing
    bool merges;               // an update keeps the fields that others have added
    bool is_volatile;          // it reads the clock, or draws random values
};

// The operations that make the policy run in a cluster: 1 << AdmissionOperation, for each.
unsigned policy_trigger_operations(const Policy *policy);

// Whether the policy may write an object of this kind in this namespace, in this role. Nothing else
// may be written on its behalf.
bool policy_may_write(const Policy *policy, PolicyAccessRole role, const KindInfo *kind,
                      Str namespace_name);

// Appends all that a policy needs in the background, which is nothing if its `background` is NULL.
// That includes lookups, Namespaces and access reviews. `policy` is a member of `set`.
MUST_USE bool policy_add_accesses(Arena *arena, const PolicySet *set, const Policy *policy,
                                  PolicyAccessVec *out);

// As policy_needs_add, and also for the expressions that run only in the background.
MUST_USE bool policy_add_background_needs(MapBuilder *known, PolicyNeeds *needs,
                                          const PolicySet *set, const Policy *policy);

// ---- For dialects ----

// These merge what is there already, and fail only if the arena is full. The first keeps the access
// of a namespaced policy to its namespace.
MUST_USE bool policy_access_add(Arena *arena, const Policy *policy, PolicyAccess access,
                                PolicyAccessVec *out);

// Adds each resource of the rules, with the role and the verbs of `access`.
MUST_USE bool policy_access_add_rules(Arena *arena, const Policy *policy, MatchRules rules,
                                      PolicyAccess access, PolicyAccessVec *out);

// The access to what a lookup reads, with no verbs.
PolicyAccess policy_access_of_lookup(const CelLookup *lookup, PolicyAccessRole role);

// doctor/evidence/admitter.h: in-tree policies as evidence, and what they have in common with
// webhooks. A checkpoint is one webhook, or one policy under one binding. Nothing here does I/O.
#pragma once

#include "doctor/evidence/evidence.h"

// What a policy makes of ordinary objects: see doctor/samples/offline_evaluation.h.
typedef struct {
    KubeFetchStatus fetch;
    bool has_request;
    AdmissionRequest request; // one on which an expression fails, or else any that it takes in
    Str error;                // of that expression, as the API server words it; or empty
    DoctorDryRun dry_run;     // of the request
} DoctorEvaluation;

typedef struct {
    Value document;
    Str name;
    MatchCriteria own;
    MatchCriteria criteria; // the policy's rules, and the selectors of both
    KubeFetched params;     // a list of what its paramRef finds, in any namespace that it may mean
    Value named_param;      // holds the only item of `params`, if that was fetched by name
    DoctorEvaluation evaluation;
} DoctorBinding;

typedef struct {
    Value document;
    Str name;
    bool mutating, fails_closed;
    bool examined;
    MatchCriteria criteria;
    Gvk param_kind; // empty if there is none
    VEC(DoctorBinding) bindings;
} DoctorPolicy;

struct DoctorPolicies {
    VEC(DoctorPolicy) policies;
    VEC(Value) orphan_bindings; // that name no policy
};

// From the four lists in the evidence. NULL if the arena is full.
DoctorPolicies *doctor_read_policies(Arena *arena, const DoctorEvidence *evidence);

typedef struct {
    const DoctorWebhook *webhook; // or else the other two
    const DoctorPolicy *policy;
    const DoctorBinding *binding;
    const MatchCriteria *criteria;
    bool examined;
} DoctorAdmitter;

typedef VEC(DoctorAdmitter) DoctorAdmitterVec;

// Admission webhooks, then bound policies.
DoctorAdmitterVec doctor_admitters(Arena *arena, const DoctorEvidence *evidence);

// Whether they are two ways into the same thing, so that what one leaves out the other may take:
// bindings of one policy, or entries of one configuration that differ only in what they select.
bool admitters_are_siblings(const DoctorAdmitter *a, const DoctorAdmitter *b);

// Whether a rule lists this served resource, for one of `operations` (1 << Operation, or-ed).
bool rule_covers(const MatchRule *rule, const KindInfo *kind, Str subresource, unsigned operations);
bool rules_cover(MatchRules rules, const KindInfo *kind, Str subresource, unsigned operations);

#define ANY_OPERATION (~0u)
#define POD_KIND ((KindInfo){{STR(""), STR("v1"), STR("Pod")}, STR("pods"), .namespaced = true})

// Whether the API server would call the hook, as far as can be told here.
bool doctor_would_call(const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                       const AdmissionRequest *request);

// Whether the user's own workloads are unlikely to live there.
bool namespace_is_system(Str name);

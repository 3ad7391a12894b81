// doctor/evidence/admitter.h: lets one check cover both webhooks and in-tree policies. An admitter
// is one admission webhook, or one policy under one binding. Nothing here does I/O.
#pragma once

#include "doctor/evidence/policies.h"
#include "doctor/evidence/webhook.h"

// Either `webhook` is set, or `policy` and `binding` are.
typedef struct {
    const DoctorWebhook *webhook;
    const DoctorPolicy *policy;
    const DoctorBinding *binding;
    const MatchCriteria *criteria;
    bool examined;
} DoctorAdmitter;

struct DoctorAdmitterVec {
    DoctorAdmitter *items;
    size_t len, cap;
};

// All the admission webhooks, followed by all the bound policies.
DoctorAdmitterVec doctor_admitters(Arena *arena, const DoctorEvidence *evidence);

// The name of the webhook or of the policy.
Str admitter_name(const DoctorAdmitter *admitter);

bool admitter_mutates(const DoctorAdmitter *admitter);

// Whether it has reinvocationPolicy: IfNeeded.
bool admitter_is_reinvoked(const DoctorAdmitter *admitter);

// As evidence_match. For a policy, only the rules and selectors are tested, and not the conditions.
DoctorMatch admitter_match(Arena *arena, const DoctorEvidence *evidence,
                           const DoctorAdmitter *admitter, const AdmissionRequest *request);

// Whether that match succeeds, or cannot be decided.
bool admitter_may_match(Arena *arena, const DoctorEvidence *evidence,
                        const DoctorAdmitter *admitter, const AdmissionRequest *request);

// Siblings lead to the same server or policy, so a request that one excludes may still be checked
// through the other. They are bindings of one policy, or webhooks in one configuration that have
// the same rules and the same Service or URL. An admitter is its own sibling.
bool admitters_are_siblings(const DoctorAdmitter *a, const DoctorAdmitter *b);

// Whether a rule lists this served resource, for one of `operations` (1 << Operation, or-ed).
bool rule_covers(const MatchRule *rule, const KindInfo *kind, Str subresource, unsigned operations);
bool rules_cover(MatchRules rules, const KindInfo *kind, Str subresource, unsigned operations);

// Whether a rule lists the resource itself, or any of its subresources.
bool rules_mention(MatchRules rules, const KindInfo *kind);

// Whether discovery shows that no request can match the webhook's rules.
bool webhook_matches_nothing_served(const DoctorEvidence *evidence, const DoctorWebhook *webhook);

// Whether the two are webhooks of one configuration or of one Service.
bool webhooks_are_of_one_product(const DoctorWebhook *a, const DoctorWebhook *b);

// Whether the webhook's product converts or guards a served custom resource, as operators do.
bool webhook_belongs_to_operator(const DoctorEvidence *evidence, const DoctorWebhook *own);

#define ANY_OPERATION (~0u)
#define POD_KIND ((KindInfo){{STR(""), STR("v1"), STR("Pod")}, STR("pods"), .namespaced = true})

// Whether the name is typical of a system namespace, where users rarely run their own workloads.
bool namespace_is_system(Str name);

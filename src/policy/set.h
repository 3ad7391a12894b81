// policy/set.h: policies and their bindings, checked, compiled and indexed by resource.
// A set is immutable: threads share it without locks, and a reload swaps in a new one whole.
#pragma once

#include "data/node.h"
#include "k8s/kinds.h"
#include "k8s/pull_secret.h"

typedef struct PolicySet PolicySet;

// Which documents that do not load are left out. Any other fails the whole set.
typedef enum {
    POLICY_SKIP_NOTHING,
    POLICY_SKIP_UNSUPPORTED, // those that fail with DIAG_UNSUPPORTED, each with a warning
    POLICY_SKIP_ANY,         // with no warnings: the caller must report policy_set_skipped
} PolicySkipping;

// What a native pod policy does about a workload whose template it would refuse.
typedef enum {
    WORKLOADS_OFF,
    WORKLOADS_WARN,
    WORKLOADS_DENY,
} WorkloadMode;

// Takes "off", "warn" or "deny". A failure has no span.
MUST_USE bool workload_mode_parse(Str text, WorkloadMode *out, Diag *diag);

typedef struct {
    int release; // refuse what this minor release of Kubernetes refuses; 0 accepts all
    // These two apply on top of every binding's own selectors. They are in kubectl's syntax, or
    // empty.
    Str namespace_selector;
    Str object_selector;
    StrVec excluded_namespaces;
    PolicySkipping skipping;
    WorkloadMode workloads; // for each policy and binding that has no annotation for that
    // Other documents are loaded elsewhere, so a binding or an exception may name a policy that is
    // not among these.
    bool is_partial;
    // The policies are to act on a cluster, so each Policy.cluster_limit is a warning.
    bool is_for_cluster;
    // usher's annotations on the documents mean nothing, as in the API server or another engine.
    bool ignores_annotations;
} PolicyOptions;

// Whether a document is meant as a policy, a binding or an exception, in any dialect.
bool policy_is_document(Value document);

// NAME, or NAMESPACE/NAME for a document of a namespaced kind.
Str policy_document_name(Arena *arena, Value document);

// Tells a document from those of other dialects and namespaces, and has no '/'. For a native
// document it is the name, because the registration state has always stored that. For any other it
// is KIND:NAME or KIND:NAMESPACE:NAME.
Str policy_document_key(Arena *arena, Value document);

// Tells a document that has been read from all others, even from equal ones. For use as a map's
// key.
static inline Value policy_document_address(Node document) {
    return value_address(document.value.members);
}

// Loads those of `documents` that policy_is_document accepts. *out lives in `arena` and points into
// the documents. Warnings, such as for a policy with no binding, are appended to *warnings.
MUST_USE bool policy_set_load(Arena *arena, const NodeVec *documents, const PolicyOptions *options,
                              const PolicySet **out, DiagVec *warnings, Diag *diag);

// Counts each part of a document: see policy/policy.h.
size_t policy_set_count(const PolicySet *set);

// The number of policies as their author would count them.
size_t policy_set_document_count(const PolicySet *set);

// A document that was left out, as PolicyOptions.skipping allows, and why.
typedef struct {
    Node document;
    Diag cause;
    bool lacks_policy; // it is a binding, and its policy is not loaded
} SkippedPolicy;

typedef VEC(SkippedPolicy) SkippedPolicyVec;

const SkippedPolicyVec *policy_set_skipped(const PolicySet *set);

// The cause as an error, or as a warning that the document is left out. For an unsupported
// document, this puts the document's title before the cause.
Diag skipped_policy_diag(Arena *arena, const SkippedPolicy *skipped, bool is_error);

// A set of objects that a server must watch and cache.
typedef struct {
    Gvk gvk;
    Str namespace_name; // empty for all
    Str label_selector; // empty for none
    bool is_plural;     // the `kind` of `gvk` is the plural of a custom resource
    bool is_confined;   // it is for a namespaced policy, which may not read a cluster-scoped kind
} PolicyWatch;

// Whether the cache of `wide` can also answer for `narrow`. A cache with a different label selector
// never does, so that a lookup need not filter objects that it does not ask for.
bool policy_watch_covers(PolicyWatch wide, PolicyWatch narrow);

// What the bound policies need to know about the cluster during admission. Each Str is the name of
// one policy that has the need, for use in messages, and is empty if no policy has it.
typedef struct {
    Str namespaces; // for a namespaceSelector or `namespaceObject`
    Str authorizer;
    Str schemas; // for an ApplyConfiguration
    // For the defaults of pods, if only an annotation has templates judged. An installation with
    // PolicyOptions.workloads has the permissions for that whatever its policies.
    Str templates;
    Str params;
    VEC(Gvk) param_kinds;
    VEC(PolicyWatch) watches; // cover all params and lookups, with no repeats
    Str lookups;
    Gvk lookup_kind;               // a kind that the policy in `lookups` looks up
    Str images;                    // for asking registries
    PullSecretRefVec pull_secrets; // those that the policies name, with no repeats
} PolicyNeeds;

const PolicyNeeds *policy_set_needs(const PolicySet *set);

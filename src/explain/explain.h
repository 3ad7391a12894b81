// explain/explain.h: follows a request through the webhooks and in-tree policies of a cluster, or
// of files that describe a cluster. Build an ExplainChain once, and then call `explain` for each
// request. explain.c has the order of the steps.
//
// Nothing here changes the cluster: see explain/cluster.h. All calls block, belong to one thread,
// and allocate from the chain's arena.
#pragma once

#include "explain/explanation.h"
#include "explain/group.h"
#include "facts/images/resolver.h"
#include "kube/session.h"
#include "source/files.h"

typedef struct ExplainCluster ExplainCluster;

// A policy and one of its bindings.
typedef struct {
    PolicyKind kind;
    const Policy *policy;         // NULL if the binding names a policy that does not exist
    const PolicyBinding *binding; // NULL if the policy has no binding
} ExplainPolicy;

// The admission chain: all the webhooks and policies that a request could reach.
typedef struct {
    Arena *arena;
    ClusterView view;
    DoctorWebhookVec webhooks; // mutating first; then by configuration, and in its order
    ExplainGroup *groups; // one for each webhook; it has no members unless the webhook is usher's
    ExplainGroup file_groups[ADMISSION_PHASE_COUNT]; // the other engines' policies in the files
    StrVec notes;                // about the policies of usher's that no webhook runs
    VEC(ExplainPolicy) policies; // mutating first; then by name
    StrVec unchecked;            // the lists that could not be read, each with the reason
    bool nothing_listed;         // none of the lists could be read
    FileView *files;             // NULL for a cluster
    ExplainCluster *cluster;     // NULL for files
} ExplainChain;

// Appends a warning to files->warnings for each webhook configuration that the API server would
// reject.
MUST_USE bool explain_chain_from_files(Arena *arena, LoadedPolicies *files, ImageSource registries,
                                       ExplainChain *out, Diag *diag);

typedef struct {
    KubeSession *session;
    KubeSession *writer; // for dry runs: `session`, or one that impersonates the --as user
    bool read_only;
    ImageResolver *images;
} ExplainAccess;

// Fails if the cluster cannot be reached. Lists that the user may not read go in out->unchecked.
MUST_USE bool explain_chain_from_cluster(Arena *arena, ExplainAccess access, ExplainChain *out,
                                         Diag *diag);

// For explain_chain_from_files and explain_chain_from_cluster. Sets the chain's webhooks and
// policies from the evidence's lists, which must be sorted by name, and records the lists that
// could not be read. Fails only if the chain's arena is full. Keeps no pointer to `evidence`.
MUST_USE bool explain_chain_fill(ExplainChain *chain, DoctorEvidence *evidence, Diag *diag);

// For explain_chain_fill: sets the chain's `groups`. False if the arena is full.
MUST_USE bool explain_chain_add_installations(ExplainChain *chain);

typedef struct {
    Value document; // a manifest, or an AdmissionReview, for which the rest is ignored
    AdmissionOperation operation;
    Value old_object; // absent: use the stored object
    Str default_namespace;
    Value user_info; // absent: ask the cluster who the user is
    Value stored;    // the object in the cluster that `document` was made from, or absent
    // For the pod of a workload: KIND/NAME, and a session that impersonates `user_info`.
    Str workload;
    KubeSession *writer;
} ExplainInput;

// Whether the operand is TYPE/NAME, as kubectl takes it, with a type that the cluster serves.
bool explain_is_live_name(const ExplainChain *chain, Str operand);

// Reads the object that such an operand names, and sets the input's `document` and `stored`. Unless
// `has_operation`, also chooses the operation.
MUST_USE bool explain_read_live(ExplainChain *chain, Str operand, bool has_operation,
                                ExplainInput *input, Diag *diag);

// Fails if the input is invalid or the arena is full. A denied request is not a failure.
MUST_USE bool explain(ExplainChain *chain, const ExplainInput *input, Explanation *out, Diag *diag);

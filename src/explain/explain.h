// explain/explain.h: follows a request through the webhooks and in-tree policies of a
// cluster, or of files that stand in for one.
//
// Requests that could write pass doctor's gate (doctor/collect/collector.h). Everything blocks,
// belongs to one thread, and lives in the arena that the subject was opened with.
#pragma once

#include "explain/explanation.h"
#include "kube/session.h"
#include "source/files.h"

typedef struct ExplainCluster ExplainCluster;

// A policy under one of its bindings. Either is absent if the other stands alone.
typedef struct {
    bool mutating;
    Value policy, binding;
} ExplainPolicy;

// All that stands in the way of a request.
typedef struct {
    Arena *arena;
    ClusterView view;
    DoctorWebhook *hooks; // by configuration, then in their own order
    size_t hook_count;
    VEC(ExplainPolicy) policies; // by name
    StrVec unchecked;            // what could not be listed
    bool nothing_listed;         // nothing could
    FileView *files;             // one of these two is NULL
    ExplainCluster *live;
} ExplainChain;

// Warns of webhook configurations that the API server would not take as they are.
MUST_USE bool explain_chain_from_files(Arena *arena, LoadedPolicies *files, ExplainChain *out,
                                       Diag *diag);

typedef struct {
    KubeSession *session;
    KubeSession *writer; // makes the dry runs: `session`, or one that impersonates
    bool read_only;
} ExplainAccess;

// Fails if the cluster cannot be reached. What the user may not read is listed in *out.
MUST_USE bool explain_chain_from_cluster(Arena *arena, ExplainAccess access, ExplainChain *out,
                                         Diag *diag);

typedef struct {
    Value document; // a manifest, or an AdmissionReview, which says all the rest itself
    AdmissionOperation operation;
    Value old_object; // absent: the stored one
    Str default_namespace;
    Value user_info; // absent: the cluster is asked
} ExplainInput;

// A denial is a success.
MUST_USE bool explain(ExplainChain *chain, const ExplainInput *question, Explanation *out,
                      Diag *diag);

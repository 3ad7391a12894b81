// explain/chain.h: builds an ExplainChain from lists of objects, which cluster.c reads from a
// cluster and files.c from files.
#pragma once

#include "explain/explain.h"
#include "policy/dialect/native/native.h"

#define EXPLAIN_ADMISSION_GROUP "admissionregistration.k8s.io"

// The objects that configure one phase of admission. Each list is sorted by name.
typedef struct {
    KubeFetched configurations, policies, bindings;
} ExplainLists;

// The in-tree kind of a phase's policies, or of their bindings.
static inline const PolicyDocumentType *explain_policy_type(AdmissionPhase phase, bool is_binding) {
    return policy_document_type(&native_dialect, policy_kind_of_phase(phase), is_binding);
}

// Sets the chain's webhooks and policies, and records the lists that could not be read. Fails only
// if the chain's arena is full.
MUST_USE bool explain_chain_fill(ExplainChain *chain,
                                 const ExplainLists lists[ADMISSION_PHASE_COUNT], Diag *diag);

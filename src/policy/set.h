// policy/set.h: policies and their bindings, checked, compiled and indexed by resource.
// A set is immutable: threads share it without locks, and a reload swaps in a new one whole.
#pragma once

#include "data/node.h"
#include "k8s/kinds.h"

typedef struct PolicySet PolicySet;

typedef struct {
    int release;            // the minor release whose refusals apply, or 0 to accept all
    Str namespace_selector; // both narrow every binding; in kubectl's syntax, or empty
    Str object_selector;
    StrVec excluded_namespaces;
} PolicyOptions;

// Whether a document is a policy or a binding.
bool policy_is_document(Value document);

// Loads those of `documents` that are policies or bindings. *out lives in `arena` and points into
// the documents. Warnings, such as for a policy with no binding, are appended to *warnings.
MUST_USE bool policy_set_load(Arena *arena, const NodeVec *documents, const PolicyOptions *options,
                              const PolicySet **out, DiagVec *warnings, Diag *diag);

size_t policy_set_count(const PolicySet *set);

// Objects that a server must keep a copy of.
typedef struct {
    Gvk gvk;
    Str namespace_name; // empty for all
    Str label_selector; // empty for none
} PolicyWatch;

// Whether the copy that is kept for `wide` also serves `narrow`. One with another selector never
// does, so that a lookup need not go through objects that it does not ask for.
bool policy_watch_covers(PolicyWatch wide, PolicyWatch narrow);

// What the bound policies need to know about the cluster. Each Str names one policy that has the
// need, for messages, and is empty if none has.
typedef struct {
    Str namespaces; // for a namespaceSelector or `namespaceObject`
    Str authorizer;
    Str schemas; // for an ApplyConfiguration
    Str params;
    VEC(Gvk) param_kinds;
    VEC(PolicyWatch) watches; // where params and the objects of lookups can be, each once
    Str lookups;
    Gvk lookup_kind; // one that this policy looks up
} PolicyNeeds;

const PolicyNeeds *policy_set_needs(const PolicySet *set);

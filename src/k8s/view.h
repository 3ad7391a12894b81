// k8s/view.h: the interface through which evaluation learns anything about the cluster.
//
// A view answers at once. When it lacks a fact that the API server can supply, it records the
// question, becomes pending, and answers FACT_FAILED for now. Evaluation goes on, so that one run
// collects every question that does not depend on another. The result of a run whose view is
// pending means nothing: the caller runs the evaluation again when the answers have come.
//
// What a view gives must stay valid and unchanged until that evaluation's reply is written.
#pragma once

#include "cel/lib/lookups.h"
#include "k8s/schema/schema.h"

// Both are defined in k8s/image.h.
typedef struct ImageQuestion ImageQuestion;
typedef struct ImageAnswer ImageAnswer;

typedef enum {
    FACT_KNOWN,
    FACT_MISSING, // there is no such thing
    FACT_FAILED,  // it could not be fetched: see `error`
} FactState;

typedef struct {
    FactState state;
    Str error;
} Fact;

typedef struct {
    void *self;
    Fact (*kind)(void *self, Arena *arena, Gvk gvk, KindInfo *out);
    // Appends every version of a resource, for `matchPolicy: Equivalent`. The API server tries
    // those of a CRD in the CRD's order, even if they are not served.
    Fact (*versions)(void *self, Arena *arena, Str group, Str resource, KindInfoVec *out);
    Fact (*schema)(void *self, Arena *arena, Gvk gvk, const Schema **out);
    // Objects have their apiVersion and kind. The namespace is "" for a cluster-scoped kind.
    Fact (*get)(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out);
    // Gives a list, ordered by namespace and name. The namespace "" means all namespaces.
    Fact (*list)(void *self, Arena *arena, Gvk gvk, Str namespace_name, Value *out);
    // Answers the `spec` of a SubjectAccessReview with its `status`. If this is NULL, an
    // evaluation that uses the authorizer fails.
    Fact (*review_access)(void *self, Arena *arena, Value spec, Value *out);
    // The TZif file of an IANA zone, or empty. May be NULL.
    Str (*time_zone)(Str name);
    // Gives the objects that a lookup asks for, ordered as by `list`, with no managedFields. The
    // lookup has its `kind`, and a `resource` too if its policy named a custom resource by that. A
    // kind that cannot be read is FACT_FAILED. If this is NULL, the result of `list` is filtered.
    Fact (*look_up)(void *self, Arena *arena, const CelLookup *lookup, Value *out);
    // Like `kind`, for a resource that is not built in. The `kind` of `name` is the plural. May be
    // NULL.
    Fact (*custom_resource)(void *self, Arena *arena, Gvk name, KindInfo *out);
    // What a registry says about an image. FACT_MISSING means that the registry has no such image,
    // and `error` is set then too. NULL if the view knows of no images.
    Fact (*image)(void *self, Arena *arena, const ImageQuestion *question, ImageAnswer *out);

    // A view that answers from caches sets the next two, which are asked before a policy is skipped
    // because of what a cache holds. Other views leave them NULL.
    //
    // Replaces *object, a Namespace from `get`, with the Namespace as it is now. Returns false if
    // that cannot be read and the API server has already matched each namespaceSelector in the run.
    bool (*recheck_namespace)(void *self, Arena *arena, Value *object);
    // Gives a list of the objects with this name, or else with these labels, as they are now. The
    // result is absent if they cannot be read.
    Value (*recheck_params)(void *self, Arena *arena, const KindInfo *kind, Str namespace_name,
                            Str name, Value selector);

    // The view sets this flag when it records a question. NULL if the view never has to ask.
    const bool *pending;
} ClusterView;

// Whether an answer that the view has given in this run only stands in for one that is on its way.
static inline bool view_is_pending(const ClusterView *view) {
    return view->pending && *view->pending;
}

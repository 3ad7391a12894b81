// policy/request.h: an AdmissionRequest. Objects stay Values, so unknown fields pass through.
#pragma once

#include "base/diag.h"
#include "policy/view.h"

typedef enum {
    OPERATION_CREATE,
    OPERATION_UPDATE,
    OPERATION_DELETE,
    OPERATION_CONNECT,
} Operation;

typedef struct {
    Str group, version, resource;
} Gvr;

typedef struct {
    Str uid;
    Operation operation;
    Gvk kind; // of the objects below
    Gvr resource;
    Str subresource;
    Gvk request_kind; // as the client sent it, before any conversion
    Gvr request_resource;
    Str request_subresource;
    Str name, namespace_name; // either may be empty
    Value object, old_object; // null if there is none
    Value user_info, options;
    bool dry_run;
} Request;

// Reads the `request` of an AdmissionReview. In one typed by hand, what is missing comes from the
// object and from `view`. Fails, saying why, if it is not a request.
MUST_USE bool request_from_review(Arena *arena, Value review, const ClusterView *view, Request *out,
                                  Diag *diag);

// The request that creating `object` would cause, or updating `old_object` to it if that is set.
// `default_namespace` serves an object of a namespaced kind that names none.
MUST_USE bool request_for_object(Arena *arena, Value object, Value old_object,
                                 Str default_namespace, Value user_info, const ClusterView *view,
                                 Request *out, Diag *diag);

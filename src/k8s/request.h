// k8s/request.h: an AdmissionRequest. Objects stay Values, so unknown fields pass through.
#pragma once

#include "base/diag.h"
#include "k8s/view.h"
#include "k8s/well_known.h"

typedef enum {
    OPERATION_CREATE,
    OPERATION_UPDATE,
    OPERATION_DELETE,
    OPERATION_CONNECT,
} AdmissionOperation;

typedef struct {
    Str group, version, resource;
} Gvr;

typedef struct {
    Str uid;
    AdmissionOperation operation;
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
    Value time; // usher.now(): absent until the caller, who has a clock, sets it
} AdmissionRequest;

#define NAMESPACE_KIND ((Gvk){STR(""), STR("v1"), STR("Namespace")})

Str operation_name(AdmissionOperation operation);

// What to put in `time`. The second takes RFC 3339, and gives an absent Value for other text.
Value request_time(int64_t unix_nanos);
Value request_parse_time(Str text);

// A request for a Namespace has that as its `namespace_name`, and yet is not namespaced.
bool request_is_for_namespace(const AdmissionRequest *request);
bool request_is_namespaced(const AdmissionRequest *request);

// The request as expressions see it, when it was matched as `resource` and `kind`.
Value request_to_value(Arena *arena, const AdmissionRequest *request, Gvr resource, Gvk kind);

// Reads the `request` of an AdmissionReview. In one typed by hand, what is missing comes from the
// object and from `view`. Fails, saying why, if it is not a request. It also fails if the view
// becomes pending: call it again when the view has its answer.
MUST_USE bool request_from_review(Arena *arena, Value review, const ClusterView *view,
                                  AdmissionRequest *out, Diag *diag);

// The request that creating `object` would cause, or updating `old_object` to it if that is set.
// `default_namespace` serves an object of a namespaced kind that names none. The objects of
// *out have the namespace that the API server would give them. `user_info` may be absent.
MUST_USE bool request_for_object(Arena *arena, Value object, Value old_object,
                                 Str default_namespace, Value user_info, const ClusterView *view,
                                 AdmissionRequest *out, Diag *diag);

// Also sets the options that go with it.
void request_set_operation(Arena *arena, AdmissionRequest *request, AdmissionOperation operation);

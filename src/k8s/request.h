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

// A set of operations has the bit 1 << AdmissionOperation for each.
#define ALL_OPERATIONS ((1u << (OPERATION_CONNECT + 1)) - 1)

// Why a request is evaluated. A policy may ask to act differently for each.
typedef enum {
    REQUEST_FOR_ADMISSION,
    REQUEST_FOR_AUDIT, // of a stored object
    REQUEST_FOR_TEST,  // of another engine, in which the object's Namespace need not exist
    REQUEST_PURPOSE_COUNT,
} RequestPurpose;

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
    bool lacks_operation; // a test gave only an object, so CEL's `request.operation` is empty
    RequestPurpose purpose;
    Value time; // usher.now(): absent until the caller, who has a clock, sets it
} AdmissionRequest;

#define NAMESPACE_KIND ((Gvk){STR(""), STR("v1"), STR("Namespace")})

Str operation_name(AdmissionOperation operation);

// The names of a set of operations, as a list.
Value operation_name_list(Arena *arena, unsigned operations);

// These make the Value for `time`. The second takes RFC 3339, and gives an absent Value for other
// text.
Value request_time(int64_t unix_nanos);
Value request_parse_time(Str text);

// A request for a Namespace has that Namespace's name as its `namespace_name`, but is not
// namespaced.
bool request_is_for_namespace(const AdmissionRequest *request);
bool request_is_namespaced(const AdmissionRequest *request);

// CEL's `request`, for a policy that matched the request as `resource` and `kind`.
Value request_to_value(Arena *arena, const AdmissionRequest *request, Gvr resource, Gvk kind);

// Reads the `request` of an AdmissionReview. What a hand-written review leaves out is filled in
// from the object and from `view`. Fails, saying why, if it is not a request. It also fails if the
// view becomes pending: call it again when the view has its answer.
MUST_USE bool request_from_review(Arena *arena, Value review, const ClusterView *view,
                                  AdmissionRequest *out, Diag *diag);

// Makes the request that creates `object`, or that updates `old_object` to it if `old_object` is
// set. An object of a namespaced kind that names no namespace is put in `default_namespace`. The
// objects of *out have the namespace that the API server would give them. `user_info` may be
// absent.
MUST_USE bool request_for_object(Arena *arena, Value object, Value old_object,
                                 Str default_namespace, Value user_info, const ClusterView *view,
                                 AdmissionRequest *out, Diag *diag);

// Sets the operation, and the `options` that go with it.
void request_set_operation(Arena *arena, AdmissionRequest *request, AdmissionOperation operation);

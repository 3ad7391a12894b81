// cli/preview.h: works out, with no cluster, what admission would do with a manifest or a review.
#pragma once

#include "cli/command.h"
#include "cli/report.h"
#include "host/choice.h"

// What a manifest does not say about the request that would carry it. A review says it all.
typedef struct {
    Str namespace_name; // for an object that names none
    Value user_info;
    Value old_object; // if set, the request is an update
    Value time;       // usher.now(), also for a review
} RequestShape;

// --namespace, --as and --as-group.
extern const Flag request_flags[];

// The time is the present.
RequestShape request_flags_read(const Args *args);

// --now, which replaces the time in *shape.
extern const Flag now_flags[];

MUST_USE bool now_flags_read(const Args *args, RequestShape *shape, Diag *diag);

// The view of the cluster that `state` gives, with the system's time zones.
ClusterView preview_view(FileView *state);

// A failure points at the document.
MUST_USE bool preview_request(Arena *arena, Node document, const RequestShape *shape,
                              const ClusterView *view, Request *out, Diag *diag);

// Fills all of *out but its place. A denial is a success. *out lives in `arena`.
MUST_USE bool preview_admit(Arena *arena, const LoadedPolicies *policies, Node document,
                            const RequestShape *shape, Result *out, Diag *diag);

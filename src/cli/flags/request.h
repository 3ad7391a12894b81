// cli/flags/request.h: the flags that describe the request in which a manifest would be sent.
#pragma once

#include "cli/command.h"
#include "source/preview.h"

// --namespace, --as and --as-group.
extern const Flag request_flags[];

// The time in the result is the present.
DryRunOptions request_flags_read(const Args *args);

// --now, which replaces options->time.
extern const Flag now_flags[];

MUST_USE bool now_flags_read(const Args *args, DryRunOptions *options, Diag *diag);

// --operation. Its default is UPDATE if --old is given, and CREATE otherwise.
MUST_USE bool operation_flag_read(const Args *args, AdmissionOperation *out, Diag *diag);

// Superseded by source/preview.h and offline/preview.h.
#include "data/build.h"
#include "host/time_zones.h"
static inline ClusterView preview_view(FileView *state) {
    ClusterView view = file_view(state);
    view.time_zone = time_zones_find;
    return view;
}
#define preview_lint(arena, policies, diag) policy_files_lint(arena, policies, NULL, diag)
static inline bool preview_admit(Arena *arena, const LoadedPolicies *policies, Node document,
                                 const DryRunOptions *options, PreviewResult *out, Diag *diag) {
    PreviewSetup setup = policy_files_preview_setup(policies);
    return preview_document(arena, &setup, document, options, out, diag);
}

// cli/flags/request.h: works out, with no cluster, what admission would do with a manifest or a
// review.
#pragma once

#include "cli/command.h"
#include "offline/dry_run/dry_run.h"
#include "report/report.h"
#include "source/files.h"

// --namespace, --as and --as-group.
extern const Flag request_flags[];

// The time is the present.
DryRunOptions request_flags_read(const Args *args);

// A user as the API server makes one for `kubectl --as`.
Value preview_user(Arena *arena, Str name, const StrVec *groups);

// --now, which replaces the time in *shape.
extern const Flag now_flags[];

MUST_USE bool now_flags_read(const Args *args, DryRunOptions *shape, Diag *diag);

// --operation, which is UPDATE if there is an --old and CREATE if not.
MUST_USE bool operation_flag_read(const Args *args, AdmissionOperation *out, Diag *diag);

// The view of the cluster that `state` gives, with the system's time zones.
ClusterView preview_view(FileView *state);

// Adds to policies->warnings the fields and resources that the user's policies name in vain.
MUST_USE bool preview_lint(Arena *arena, LoadedPolicies *policies, Diag *diag);

// The same, with the kinds and schemas of `view` in place of those of the files.
MUST_USE bool preview_lint_against(Arena *arena, LoadedPolicies *policies, const ClusterView *view,
                                   Diag *diag);

// The request with the document as it is written. A failure points at the document.
MUST_USE bool preview_request(Arena *arena, Node document, const DryRunOptions *shape,
                              const ClusterView *view, AdmissionRequest *out, Diag *diag);

// Fills all of *out but its place and its template. A manifest gets the server's defaults first.
// A denial is a success. *out lives in `arena`.
MUST_USE bool preview_admit(Arena *arena, const LoadedPolicies *policies, Node document,
                            const DryRunOptions *shape, PreviewResult *out, Diag *diag);

// Gives the result of a workload that of its pod template, if any policy has a rule for pods.
MUST_USE bool preview_template(Arena *arena, const LoadedPolicies *policies, Node document,
                               const DryRunOptions *shape, PreviewResult *workload, Diag *diag);

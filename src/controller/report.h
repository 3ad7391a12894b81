// controller/report.h: how reconcilers tell people about problems. A reconciler meets the same
// problem in every pass until somebody fixes it, so each problem is reported only when it is new.
#pragma once

#include "controller/controller.h"
#include "host/log.h"
#include "kube/event_recorder.h"
#include "source/source.h"

// The problem that was last logged about one subject. Set it to zero when the problem is over.
typedef uint64_t LoggedProblem;

// Logs the problem unless *last is the same one. Returns whether it has logged.
bool report_once(LoggedProblem *last, LogLevel level, const char *message, const Diag *diag);

// Whether a get or a list has found the object, or found that there is none. If not, logs why,
// unless `last` is NULL.
MUST_USE bool report_was_read(LoggedProblem *last, const KubeFetched *fetched);

// The result of a write that the API server has refused. A conflict is no failure: it only shows
// that the pass has read old state, and so asks for a new pass at once.
ReconcileResult report_failed_write(LoggedProblem *last, const char *message,
                                    const KubeReply *reply);

// The sources that have an error. A kind that cannot be listed counts as one adopted object.
typedef struct {
    size_t config_maps, adopted;
    size_t namespaced; // of the adopted ones, those that a tenant may have written
} InvalidCounts;

InvalidCounts report_count_invalid(Arena *arena, const SourceProblemVec *problems);

void report_add_adopted_metric(Buf *out, size_t invalid_count);

// Takes all current problems. Logs each new one, and creates an Event for it on its source.
void report_source_problems(KubeEventRecorder *recorder, Arena *arena,
                            const SourceProblemVec *problems);

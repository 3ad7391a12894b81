#include "controller/report.h"

#include "base/hash.h"

bool report_once(LoggedProblem *last, LogLevel level, const char *message, const Diag *diag) {
    uint64_t hash = hash_combine(hash_str(str_from(message)), hash_str(str_from(diag->message)));
    if (hash == *last)
        return false;
    log_diag(level, message, diag);
    *last = hash;
    return true;
}

bool report_was_read(LoggedProblem *last, const KubeFetched *fetched) {
    if (kube_fetch_answered(fetched->fetch))
        return true;
    if (!last)
        return false;
    Diag diag = *fetched->error;
    if (fetched->http_status == 403 && diag.fix[0]) // the advice of kube/permissions.h
        diag_set_fix(&diag, "install usher again, which puts back its Role and ClusterRole, or %s",
                     fetched->error->fix);
    report_once(last, LOG_ERROR, "cannot read the installation", &diag);
    return false;
}

ReconcileResult report_failed_write(LoggedProblem *last, const char *message,
                                    const KubeReply *reply) {
    if (reply->status == 409)
        return RECONCILE_REQUEUE;
    report_once(last, LOG_ERROR, message, &reply->error);
    return RECONCILE_FAILED;
}

void report_source_problems(KubeEventRecorder *recorder, Arena *arena,
                            const SourceProblemVec *problems) {
    KubeEvent *events = ARENA_NEW(arena, KubeEvent, problems->len);
    if (!events)
        return; // the caller's pass fails, since its arena is full
    for (size_t i = 0; i < problems->len; i++) {
        const SourceProblem *problem = &problems->items[i];
        Buf message = buf_in(arena);
        diag_render_brief(&message, &problem->diag);
        events[i] = (KubeEvent){problem->source, problem->is_error ? "Broken" : "Doubtful",
                                buf_str(&message)};
    }
    kube_event_recorder_report(recorder, events, problems->len);
    for (size_t i = 0; i < problems->len; i++) {
        bool is_error = problems->items[i].is_error;
        if (events[i].is_new)
            LOG(is_error ? LOG_ERROR : LOG_WARN,
                is_error ? "a ConfigMap is broken" : "a policy may not do what is meant",
                log_str("configmap", source_key(arena, events[i].object)),
                log_str("problem", events[i].message));
    }
}

#include "controller/report.h"

#include "base/hash.h"
#include "data/build.h"
#include "host/prometheus.h"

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

InvalidCounts report_count_invalid(Arena *arena, const SourceProblemVec *problems) {
    InvalidCounts counts = {0};
    MapBuilder seen = {.arena = arena};
    for (size_t i = 0; i < problems->len; i++) {
        KubeObjectRef source = problems->items[i].source;
        Value key = value_string(source_key(arena, source));
        if (!problems->items[i].is_error || value_exists(map_find(&seen, key)))
            continue;
        map_put(&seen, key, value_bool(true));
        bool is_adopted = source_is_adopted(source);
        counts.config_maps += !is_adopted;
        counts.adopted += is_adopted;
        counts.namespaced += is_adopted && source.namespace_name.len > 0;
    }
    return counts;
}

void report_add_adopted_metric(Buf *out, size_t invalid_count) {
    prometheus_add_gauge(out, "usher_broken_adopted_objects",
                         "Adopted objects that have an error, and kinds that cannot be listed.",
                         (int64_t)invalid_count);
}

static const char *headline_of(const SourceProblem *problem) {
    if (source_is_adopted(problem->source) && problem->source.name.len == 0)
        return "cannot read a kind of adopted policies";
    if (!problem->is_error)
        return "a policy may not do what is meant";
    return str_is(problem->source.kind, "ConfigMap") ? "a ConfigMap is broken"
                                                     : "a policy is broken";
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
        const SourceProblem *problem = &problems->items[i];
        if (events[i].is_new)
            LOG(problem->is_error ? LOG_ERROR : LOG_WARN, headline_of(problem),
                log_str(source_is_adopted(problem->source) ? "object" : "configmap",
                        problem->source.name.len ? source_key(arena, problem->source) : STR("")),
                log_str("problem", events[i].message));
    }
}

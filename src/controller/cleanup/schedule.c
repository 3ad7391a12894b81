#include "controller/cleanup/schedule.h"

#include "policy/background.h"
#include "policy/dialect/dialect.h"

// An adopted policy goes on from the last run of its own engine. Nothing says how old another
// policy is, and a run at an unscheduled time would be worse than a late one.
static bool find_first_since(Arena *arena, KubeSession *session, const Policy *policy,
                             KubeObjectRef source, int64_t *since, Diag *diag) {
    if (!str_is(source.kind, policy->type->name))
        return true;
    Gvk gvk = gvk_make(source.api_version, source.kind);
    KubeTarget target = {gvk.group, gvk.version, str_from(policy->type->resource),
                         source.namespace_name, source.name};
    Value object;
    if (!kube_session_get(session, arena, target, &object, diag))
        return false;
    Value last = request_parse_time(value_text(object, "status.lastExecutionTime"));
    if (!value_exists(last))
        last = request_parse_time(value_text(object, "metadata.creationTimestamp"));
    if (value_exists(last) && last.integer < *since)
        *since = last.integer;
    return true;
}

// A new schedule counts from now, so that editing it does not start a run.
bool schedule_find_since(Arena *arena, KubeSession *session, const StateStore *state,
                         const Policy *policy, KubeObjectRef source, int64_t *since, Diag *diag) {
    Value record = state_store_get(state, SCHEDULE_SECTION, policy->key);
    if (!value_exists(record))
        return find_first_since(arena, session, policy, source, since, diag);
    if (str_eq(value_text(record, "schedule"), policy->background->deletion->written))
        *since = value_int_or(value_field(record, "since"), *since);
    return true;
}

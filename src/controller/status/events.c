// Events on the sources of policies. Those for a source that does not load have the same names as
// the ones that `usher serve` makes, so the API server stores each only once.
#include "controller/status/internal.h"

#define MAX_MEMORY (256 * MIB)

void status_report_sources(Status *status) {
    const BackgroundPolicies *policies = background_policies(status->background);
    if (status->reported == policies->catalog)
        return;
    status->reported = policies->catalog;
    Arena scratch = arena_make(MAX_MEMORY);
    report_source_problems(&status->source_events, &scratch, &policies->catalog->problems);
    arena_free(&scratch);
    const Catalog *native = policies->native_catalog;
    for (size_t i = 0; native && i < native->problems.len; i++)
        if (native->problems.items[i].is_error)
            log_diag(LOG_ERROR, "cannot audit a policy of the API server",
                     &native->problems.items[i].diag);
}

// A message may differ at each attempt, so the reason and the subject identify the Event.
void status_report_problems(Status *status, Arena *arena) {
    const Background *background = status->background;
    const PolicySet *set = background_policies(background)->set;
    VEC(KubeEvent) events = {0};
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        const PolicyActivity *activity =
            policy->part == 0 ? activity_find(&background->activity, policy->key) : NULL;
        const ActivityProblem *problem = NULL;
        for (size_t shown = 0; activity && shown < ACTIVITY_SHOWN_PROBLEMS &&
                               (problem = activity_next_problem(activity, problem));
             shown++) {
            KubeEvent event = {.object = background_policy_source(background, policy),
                               .reason = problem->reason,
                               .message = str_format(arena, "%s '%.*s': %.*s", activity->kind,
                                                     STR_ARG(policy->name),
                                                     STR_ARG(buf_str(&problem->message))),
                               .identity = str_format(arena, "%.*s %s %.*s", STR_ARG(policy->key),
                                                      problem->reason, STR_ARG(problem->subject))};
            (void)VEC_PUSH(arena, &events, event);
        }
    }
    if (!arena->exhausted)
        kube_event_recorder_report(&status->problem_events, events.items, events.len);
}

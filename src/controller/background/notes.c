// Logs what reconcilers say of their policies, and records it in controller/background/activity.h.
#include "controller/background/internal.h"

#include "host/clock.h"

static void notify(const Background *background, const PolicyActivity *activity,
                   bool concerns_source) {
    if (background->on_activity)
        background->on_activity(background->activity_data, activity, concerns_source);
}

static void count_action(PolicyActivity *activity, BackgroundAction action, KubeObjectRef object) {
    activity->done[action]++;
    activity->last_action_at = clock_unix_seconds();
    buf_clear(&activity->last_action);
    buf_printf(&activity->last_action, "%s %.*s %.*s%s%.*s", background_action_names[action],
               STR_ARG(object.kind), STR_ARG(object.namespace_name),
               object.namespace_name.len ? "/" : "", STR_ARG(object.name));
}

void background_note_action(Background *background, const Policy *policy, BackgroundAction action,
                            KubeObjectRef object, BackgroundMode mode) {
    static const char *const done[] = {"created an object", "updated an object",
                                       "deleted an object"};
    static const char *const previewed[] = {"would create an object", "would update an object",
                                            "would delete an object"};
    PolicyActivity *activity = activity_of(&background->activity, policy);
    bool is_done = mode == BACKGROUND_ACT;
    if (activity && is_done)
        count_action(activity, action, object);
    else if (activity && !activity_add_preview(activity, action, object))
        return;
    LOG(LOG_INFO, is_done ? done[action] : previewed[action],
        log_str("policy", policy ? policy->name : STR("")), log_str("kind", object.kind),
        log_str("namespace", object.namespace_name), log_str("name", object.name));
    if (activity)
        notify(background, activity, false);
}

void background_note_run(Background *background, const Policy *policy, int64_t unix_seconds) {
    PolicyActivity *activity = activity_of(&background->activity, policy);
    if (!activity || activity->last_run_at == unix_seconds)
        return;
    activity->last_run_at = unix_seconds;
    notify(background, activity, true);
}

static void log_problem(const PolicyActivity *activity, Str subject, const char *reason,
                        const Diag *diag, bool is_new) {
    bool is_shown = activity_shows_problem(activity, subject);
    LOG(is_shown ? LOG_ERROR : LOG_DEBUG, "background work is failing",
        log_str("policy", activity->name), log_cstr("reason", reason), log_str("subject", subject),
        log_cstr("error", diag->message), log_cstr("fix", diag->fix));
    if (is_new && activity->problem_count == ACTIVITY_SHOWN_PROBLEMS + 1)
        LOG(LOG_ERROR, "more is failing, which only --log-level debug lists",
            log_str("policy", activity->name));
}

// What fails because the process may not write is no problem of the policy.
void background_set_problem(Background *background, const Policy *policy, Str subject,
                            const char *reason, const Diag *diag) {
    PolicyActivity *activity =
        background_refuse_write(background) ? NULL : activity_of(&background->activity, policy);
    if (!activity)
        return;
    size_t count = activity->problem_count;
    Buf message = {0};
    diag_render_brief(&message, diag);
    if (activity_set_problem(activity, subject, reason, buf_str(&message))) {
        log_problem(activity, subject, reason, diag, activity->problem_count > count);
        notify(background, activity, true);
    }
    buf_free(&message);
}

void background_clear_problem(Background *background, const Policy *policy, Str subject) {
    PolicyActivity *activity = activity_find(&background->activity, policy ? policy->key : STR(""));
    if (!activity || !activity_clear_problem(activity, subject))
        return;
    if (activity->problem_count == 0)
        LOG(LOG_INFO, "background work has stopped failing", log_str("policy", activity->name));
    notify(background, activity, true);
}

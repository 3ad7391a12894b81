// Keeps the ConfigMap NAME-status. Its counts go on from those that an earlier leader stored.
#include "controller/status/internal.h"

#include "host/clock.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "source/status.h"
#include "source/well_known.h"

#define MAX_STORED_MEMORY (64 * MIB)
#define MAX_LOAD_ERRORS 20
#define SUMMARY_KEY STR("summary")

_Static_assert(STATUS_ACTION_COUNT == BACKGROUND_ACTION_COUNT, "each action has its field");

void status_note_summary(Status *status) {
    controller_enqueue(&status->summary, SUMMARY_KEY);
}

// ---- Building ----

static Value count_or_absent(uint64_t count) {
    return count > 0 ? value_int((int64_t)size_min(count, INT64_MAX)) : NO_VALUE;
}

static Value date_or(Arena *arena, int64_t unix_seconds, Value fallback) {
    Buf date = buf_in(arena);
    clock_add_date(&date, unix_seconds);
    return unix_seconds ? value_string(buf_str(&date)) : fallback;
}

static Value shown_problems(Arena *arena, const PolicyActivity *activity) {
    ListBuilder list = {.arena = arena};
    const ActivityProblem *problem = NULL;
    while (list.len < size_min(activity->problem_count, ACTIVITY_SHOWN_PROBLEMS) && !list.failed &&
           !arena->exhausted) {
        problem = activity_next_problem(activity, problem);
        list_add(&list, MAP_OF(arena, FIELD("reason", value_cstr(problem->reason)),
                               FIELD("subject", value_string(problem->subject)),
                               FIELD("message", value_string(buf_str(&problem->message)))));
    }
    return value_unless_empty(list_finish(&list));
}

// Absent if there is nothing to say. `policy` is NULL for the work that has none.
static Value entry_of(const Status *status, Arena *arena, const Policy *policy) {
    static const PolicyActivity idle;
    Str key = policy ? policy->key : STR("");
    Value stored = value_get(status->stored, key);
    const PolicyActivity *activity = activity_find(&status->background->activity, key);
    if (!activity && !value_exists(stored))
        return NO_VALUE;
    activity = activity ? activity : &idle;
    MapBuilder entry = {.arena = arena};
    map_set(&entry, "key", value_string(key));
    map_set(&entry, "kind", policy ? value_cstr(policy->type->name) : NO_VALUE);
    map_set(&entry, "name", policy ? value_string(policy->name) : NO_VALUE);
    size_t name_count = value_member_count(map_finish(&entry));
    for (size_t i = 0; i < STATUS_ACTION_COUNT; i++) {
        int64_t earlier = value_int_or(value_field(stored, status_done_fields[i]), 0);
        map_set(&entry, status_done_fields[i],
                count_or_absent((uint64_t)(earlier > 0 ? earlier : 0) + activity->done[i]));
        map_set(&entry, status_previewed_fields[i], count_or_absent(activity->previewed[i]));
    }
    map_set(&entry, "lastAction",
            activity->last_action_at ? value_string(buf_str(&activity->last_action))
                                     : value_field(stored, "lastAction"));
    map_set(&entry, "lastActionTime",
            date_or(arena, activity->last_action_at, value_field(stored, "lastActionTime")));
    map_set(&entry, "lastRunTime",
            date_or(arena, activity->last_run_at, value_field(stored, "lastRunTime")));
    map_set(&entry, "problemCount", count_or_absent(activity->problem_count));
    map_set(&entry, "problems", shown_problems(arena, activity));
    Value made = map_finish(&entry);
    return value_member_count(made) > name_count ? made : NO_VALUE;
}

static Value entries_of(const Status *status, Arena *arena) {
    const PolicySet *set = background_policies(status->background)->set;
    MapBuilder by_key = {.arena = arena};
    map_put(&by_key, value_cstr(""), entry_of(status, arena, NULL));
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (policy->part == 0)
            map_put(&by_key, value_string(policy->key), entry_of(status, arena, policy));
    }
    Value all = map_finish(&by_key);
    ListBuilder entries = {.arena = arena};
    for (size_t i = 0; i < value_member_count(all); i++)
        list_add(&entries, all.members[i].value);
    return list_finish(&entries);
}

static void add_load_error(ListBuilder *errors, const Diag *diag) {
    if (errors->len >= MAX_LOAD_ERRORS)
        return;
    Buf text = buf_in(errors->arena);
    diag_render_brief(&text, diag);
    list_add(errors, value_string(buf_str(&text)));
}

static Value load_errors_of(const Background *background, Arena *arena) {
    ListBuilder errors = {.arena = arena};
    if (background->sources.failure.message[0])
        add_load_error(&errors, &background->sources.failure);
    const SourceProblemVec *problems = &background->policies.catalog->problems;
    for (size_t i = 0; i < problems->len; i++)
        if (problems->items[i].is_error)
            add_load_error(&errors, &problems->items[i].diag);
    return list_finish(&errors);
}

// ---- What an earlier leader stored ----

// A status that cannot be read is replaced, and its counts start again.
static bool take_stored(Status *status, Arena *arena, Value config_map) {
    Value entries;
    Diag diag = {0};
    if (!status_read(arena, config_map, &entries, &diag))
        log_diag(LOG_WARN, "cannot read the stored status, so its counts start again", &diag);
    arena_reset(&status->stored_arena);
    status->stored = arena->exhausted ? NO_VALUE : value_copy(&status->stored_arena, entries);
    if (status->stored_arena.exhausted)
        status->stored = NO_VALUE;
    return value_exists(status->stored);
}

// Whether it has problems or previews, which the other reconcilers have to find again.
static bool has_findings(Value stored) {
    bool has_any = false;
    for (size_t i = 0; i < value_member_count(stored); i++) {
        Value entry = stored.members[i].value;
        has_any |= value_exists(value_field(entry, "problems"));
        for (size_t j = 0; j < STATUS_ACTION_COUNT; j++)
            has_any |= value_exists(value_field(entry, status_previewed_fields[j]));
    }
    return has_any;
}

// A policy that is deleted and made again starts from nothing.
void status_follow_summary(Status *status) {
    const PolicySet *set = background_policies(status->background)->set;
    Arena scratch = arena_make(MAX_STORED_MEMORY);
    MapBuilder kept = {.arena = &scratch};
    map_put(&kept, value_cstr(""), value_get(status->stored, STR("")));
    for (size_t i = 0; i < policy_set_count(set); i++) {
        Str key = policy_set_at(set, i)->key;
        map_put(&kept, value_string(key), value_get(status->stored, key));
    }
    Value entries = map_finish(&kept);
    if (!scratch.exhausted && value_member_count(entries) < value_member_count(status->stored)) {
        entries = value_copy(&scratch, entries);
        arena_reset(&status->stored_arena);
        status->stored = value_copy(&status->stored_arena, entries);
    }
    arena_free(&scratch);
    status_note_summary(status);
}

// ---- Reconciling ----

static ReconcileResult fail(Status *status, const Diag *diag) {
    if (!background_refuse_write(status->background))
        report_once(&status->summary_problem, LOG_ERROR, "cannot write the status", diag);
    return RECONCILE_FAILED;
}

// A new one is applied, because a Role can limit that to one name, and a POST has none.
static ReconcileResult write_data(Status *status, KubeTarget target, Value config_map, Value data) {
    Arena *arena = &status->summary.arena;
    KubeRequest request;
    if (value_exists(config_map)) {
        request = kube_update(arena, target, value_with(arena, config_map, STR("data"), data));
    } else {
        Value metadata = background_own_metadata(status->background, arena, target.name);
        Value made = MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")),
                            FIELD("kind", value_cstr("ConfigMap")), FIELD("metadata", metadata),
                            FIELD("data", data));
        request = kube_apply(arena, target, made, "usher-controller", false);
    }
    KubeReply reply;
    background_write(status->background, arena, &request, &reply);
    if (reply.ok) {
        status->summary_problem = 0;
        return RECONCILE_DONE;
    }
    Diag diag = kube_explain_failure(&reply, KUBE_ADVICE_USHER, "create,patch,update", target);
    return reply.status == 409 ? RECONCILE_REQUEUE : fail(status, &diag);
}

static ReconcileResult reconcile(void *data, Str key) {
    (void)key;
    Status *status = data;
    Arena *arena = &status->summary.arena;
    const BackgroundOptions *options = background_options(status->background);
    status_report_problems(status, arena);

    KubeTarget target = kube_target("v1", "configmaps", options->namespace_name,
                                    str_concat(arena, options->name, STR(USHER_STATUS_SUFFIX)));
    KubeRequest request = kube_get(arena, target);
    KubeReply reply;
    kube_session_send(background_session(status->background), arena, &request, &reply);
    Diag diag = kube_explain_failure(&reply, KUBE_ADVICE_USHER, "get", target);
    if (!reply.ok && !kube_is_not_found(&reply))
        return fail(status, &diag);
    Value config_map = reply.ok ? reply.json : NO_VALUE;
    if (reply.ok && !background_owns(config_map)) {
        diag_set(&diag, NO_SPAN, "the ConfigMap %.*s/%.*s is somebody else's",
                 STR_ARG(target.namespace_name), STR_ARG(target.name));
        diag_set_fix(&diag, "rename or delete it");
        return fail(status, &diag);
    }
    if (!value_exists(status->stored) && !take_stored(status, arena, config_map))
        return RECONCILE_FAILED;
    if (has_findings(status->stored) && status_time_to_settle(status) > 0)
        return (ReconcileResult){.requeue_after_ms = status_time_to_settle(status)};

    Value entries = entries_of(status, arena), errors = load_errors_of(status->background, arena);
    Value wanted = status_data_make(arena, entries, errors);
    if (arena->exhausted)
        return RECONCILE_FAILED;
    bool is_right = reply.ok ? value_equal(wanted, value_field(config_map, "data"))
                             : value_item_count(entries) + value_item_count(errors) == 0;
    return is_right ? RECONCILE_DONE : write_data(status, target, config_map, wanted);
}

bool status_open_summary(Status *status) {
    static const ControllerOptions options = {.reconcile = reconcile,
                                              .first_backoff_ms = 1000,
                                              .max_backoff_ms = 30000,
                                              .resync_ms = STATUS_RESYNC_MS,
                                              .min_interval_ms = 1000};
    status->stored_arena = arena_make(MAX_STORED_MEMORY);
    return background_open_controller(status->background, &status->summary, &options, status);
}

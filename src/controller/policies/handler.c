#include "controller/policies/handler.h"

#include "controller/permissions/check.h"
#include "controller/policies/validator.h"
#include "controller/registration/group_name.h"
#include "data/build.h"
#include "host/clock.h"
#include "host/log.h"
#include "host/loop.h"
#include "source/adopted.h"
#include "source/config_map.h"
#include "source/well_known.h"

#define MAX_OPEN_JOBS 4096
#define MAX_AUTHOR_RULES 100 // each takes a few access reviews
#define JOB_KEY STR("registration pass")

// How long a review waits for its group. The rest of the webhook's timeout is left for the API
// server's retries, which may reach another replica.
#define GROUP_WAIT_MS 1500
#define GROUP_WAIT_WHILE_BEHIND_MS 200
#define TIMEOUT_CHECK_MS 50
// Any client can name a group, and the replica that registered one may be gone. So a replica that
// gets no more calls for an unknown group becomes ready again after this long.
#define UNREADY_MS 300000

typedef struct {
    ControlJob base;
    ReviewJobs *jobs;
    ListLink link;
    Value candidate;  // the source to check; absent if the review only waits for its group
    size_t bytes;     // that `candidate` takes
    bool keeps_spec;  // see validator_keeps_spec
    bool names_group; // the review's path has a name that a replica could have registered
    uint64_t waits_until;
    Verdict verdict;
    PermissionVec permissions; // that the candidate's policies need
    KubeGroup *requests;

    // For a tenant's object: the request's userInfo, and what that user must be allowed to do.
    Value author;
    PermissionVec author_permissions;
    bool warn_only; // the installation's mode, or else the webhook fails open
} ReviewJob;

// Half of the validator's memory is for the sources that wait, and half for checking one.
static size_t half_of_memory(const ReviewJobs *jobs) {
    return webhook_server_limits(jobs->context->server)->policy_validator_memory / 2;
}

// ---- On the control thread ----

static void set_behind(ReviewJobs *jobs, bool is_behind) {
    bool was_behind = atomic_exchange(&jobs->unready_until,
                                      is_behind ? clock_monotonic_millis() + UNREADY_MS : 0) != 0;
    if (is_behind == was_behind)
        return;
    webhook_server_close_connections(jobs->context->server, is_behind);
    if (is_behind)
        LOG(LOG_ERROR, "this replica cannot read policies that are registered, so it is not ready",
            log_cstr("fix", "restore this pod's connection to the API server"));
    else
        LOG(LOG_INFO, "this replica has caught up with the registered policies", LOG_NO_FIELDS);
}

bool review_jobs_keep_unready(const ReviewJobs *jobs) {
    return clock_monotonic_millis() < jobs->unready_until;
}

static void finish_job(ReviewJob *job) {
    kube_group_close(job->requests);
    linked_list_remove(&job->link);
    job->jobs->open_count--;
    job->jobs->open_bytes -= job->bytes;
    control_job_finish(&job->base);
}

// Ends the jobs that have waited too long for their group, and says whether others still wait.
static bool expire_jobs(ReviewJobs *jobs, ListLink *list) {
    bool has_waiting = false;
    for (ListLink *link = list->next, *next; link != list; link = next) {
        next = link->next;
        ReviewJob *job = LINKED_LIST_ITEM(link, ReviewJob, link);
        if (value_exists(job->candidate))
            continue;
        if (uv_now(jobs->timeout_timer.loop) < job->waits_until) {
            has_waiting = true;
            continue;
        }
        if (job->names_group)
            set_behind(jobs, true);
        finish_job(job);
    }
    return has_waiting;
}

static void on_timeout_check(uv_timer_t *timer) {
    ReviewJobs *jobs = timer->data;
    bool has_waiting = expire_jobs(jobs, &jobs->waiting);
    if (!expire_jobs(jobs, &jobs->in_pass) && !has_waiting)
        uv_timer_stop(timer);
}

static void start_job(ControlJob *base) {
    ReviewJob *job = (ReviewJob *)base;
    ReviewJobs *jobs = job->jobs;
    job->waits_until = uv_now(jobs->timeout_timer.loop) +
                       (jobs->unready_until ? GROUP_WAIT_WHILE_BEHIND_MS : GROUP_WAIT_MS);
    linked_list_init(&job->link);
    linked_list_append(&jobs->waiting, &job->link);
    if (!uv_is_active((uv_handle_t *)&jobs->timeout_timer))
        uv_timer_start(&jobs->timeout_timer, on_timeout_check, TIMEOUT_CHECK_MS, TIMEOUT_CHECK_MS);
    controller_enqueue_installation(jobs->registration);
}

static ReviewJob *first_job(ListLink *list) {
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a job leaves its list before it is freed
    return linked_list_is_empty(list) ? NULL : LINKED_LIST_ITEM(list->next, ReviewJob, link);
}

static void add_warning(ReviewJob *job, Str warning) {
    (void)VEC_PUSH(&job->base.arena, &job->verdict.warnings, warning);
}

// Says why the author may not write the policy. Empty if the author may.
static Str judge_author(ReviewJob *job) {
    Arena *arena = &job->base.arena;
    Str user = value_text(job->author, "username");
    for (size_t i = 0; i < job->author_permissions.len; i++) {
        const Permission *permission = &job->author_permissions.items[i];
        if (permission->is_denied)
            return str_format(arena,
                              "a namespaced policy may do only what its author may. This one "
                              "needs %.*s, and the user '%.*s' lacks some of that",
                              STR_ARG(permission_text(arena, permission)), STR_ARG(user));
        if (permission->is_unknown)
            return STR("usher could not review the access of this policy's author. If that recurs, "
                       "grant usher `create` on subjectaccessreviews.authorization.k8s.io");
    }
    return STR("");
}

static void on_permissions_reviewed(void *data) {
    ReviewJob *job = data;
    bool has_unknown = false;
    for (size_t i = 0; i < job->permissions.len; i++) {
        if (job->permissions.items[i].is_denied)
            add_warning(job, permission_warning(&job->base.arena, &job->permissions.items[i]));
        has_unknown |= job->permissions.items[i].is_unknown;
    }
    if (has_unknown)
        add_warning(job,
                    STR("usher could not learn whether it has the permissions for this policy"));
    Str refusal = judge_author(job);
    if (refusal.len > 0 || (value_exists(job->author) && job->base.arena.exhausted))
        validator_forbid(&job->base.arena, refusal, job->warn_only, &job->verdict);
    finish_job(job);
}

// Returns what prevented the check, or NULL.
static const char *check_candidate(ReviewJob *job, const Catalog *catalog,
                                   const PolicySourceVec *sources) {
    if (!catalog)
        return "see its log";
    // The webhook of an engine that is no longer adopted may be called for a moment more.
    Gvk kind = gvk_of(job->candidate);
    bool is_adopted = policy_engine_of(kind) != NULL;
    job->verdict = (Verdict){.allowed = true};
    if (is_adopted && !adopted_has_kind(&catalog->config.adoption, kind))
        return NULL;
    const ManagerServices *services = &job->jobs->context->services;
    Arena scratch = arena_make(half_of_memory(job->jobs)), *arena = &job->base.arena;
    PolicySource candidate =
        is_adopted ? adopted_source(&scratch, job->candidate)
                   : config_map_source(&scratch, catalog->config.name, job->candidate);
    ValidatorNeeds needs;
    bool is_checked =
        validator_check(&scratch, arena, catalog, sources, &candidate, &job->verdict, &needs);
    if (is_checked) {
        validator_relax(arena, catalog, &candidate, job->keeps_spec, &job->verdict);
        job->permissions =
            permissions_needed(arena, services->facts, &needs.of_usher, &catalog->config);
        job->author_permissions = permissions_of_accesses(arena, services->facts, &needs.of_author);
    }
    bool is_too_wide = job->author_permissions.len > MAX_AUTHOR_RULES;
    if (job->permissions.len + job->author_permissions.len > 0)
        job->requests = kube_group_open(services->client, &(KubeGroupOptions){0});
    bool lacks_memory = scratch.exhausted || arena->exhausted;
    arena_free(&scratch);
    return lacks_memory  ? "that needs a higher memory limit"
           : is_too_wide ? "it uses too many kinds of objects, so split it"
           : is_checked  ? NULL
                         : "see its log";
}

// The validator fails open, except for a tenant's object.
static void answer_unchecked(ReviewJob *job, const char *obstacle) {
    Str text = str_format(&job->base.arena, "usher could not check this policy: %s", obstacle);
    job->verdict = (Verdict){.allowed = true};
    if (value_exists(job->author))
        validator_forbid(&job->base.arena, text, job->warn_only, &job->verdict);
    else
        add_warning(job, text);
}

void review_jobs_answer(ReviewJobs *jobs, const Catalog *catalog, const PolicySourceVec *sources) {
    if (catalog)
        set_behind(jobs, false);
    for (ReviewJob *job; (job = first_job(&jobs->in_pass));) {
        if (!catalog && job->names_group)
            set_behind(jobs, true);
        if (catalog)
            job->warn_only = catalog->config.warn_only;
        const char *obstacle =
            value_exists(job->candidate) ? check_candidate(job, catalog, sources) : NULL;
        if (obstacle)
            answer_unchecked(job, obstacle);
        if (obstacle || !job->requests) {
            finish_job(job);
            continue;
        }
        linked_list_append(&jobs->reviewing, &job->link);
        permissions_review(job->requests, &job->base.arena, NO_VALUE, &job->permissions);
        permissions_review(job->requests, &job->base.arena, job->author, &job->author_permissions);
        kube_group_then(job->requests, on_permissions_reviewed, job);
    }
}

void review_jobs_begin_pass(ReviewJobs *jobs) {
    linked_list_append_all(&jobs->in_pass, &jobs->waiting);
}

bool review_jobs_are_in_pass(const ReviewJobs *jobs) {
    return !linked_list_is_empty(&jobs->in_pass);
}

bool review_jobs_need_groups(const ReviewJobs *jobs) {
    for (ListLink *link = jobs->in_pass.next; link != &jobs->in_pass; link = link->next)
        if (!value_exists(LINKED_LIST_ITEM(link, ReviewJob, link)->candidate))
            return true;
    return jobs->unready_until != 0;
}

void review_jobs_open(ReviewJobs *jobs, const ControllerContext *context,
                      Controller *registration) {
    jobs->context = context;
    jobs->registration = registration;
    linked_list_init(&jobs->waiting);
    linked_list_init(&jobs->in_pass);
    linked_list_init(&jobs->reviewing);
    loop_timer_init(kube_client_loop(context->services.client), &jobs->timeout_timer, jobs);
}

void review_jobs_close(ReviewJobs *jobs) {
    if (!jobs->context)
        return;
    uv_close((uv_handle_t *)&jobs->timeout_timer, NULL);
    review_jobs_begin_pass(jobs);
    linked_list_append_all(&jobs->in_pass, &jobs->reviewing);
    for (ReviewJob *job; (job = first_job(&jobs->in_pass));) {
        if (value_exists(job->author))
            answer_unchecked(job, "it is shutting down");
        finish_job(job);
    }
}

// ---- On the request threads ----

// NULL if too many jobs are open, or if their candidates take too much memory.
static const ReviewJob *post_job(ReviewJobs *jobs, const WebhookReview *review, Value candidate) {
    ControlCaller *caller = review->caller;
    if (jobs->open_count >= MAX_OPEN_JOBS || caller->is_overdue)
        return NULL;
    size_t limit = half_of_memory(jobs);
    ReviewJob *job = control_job_new(sizeof *job, limit - size_min(limit, jobs->open_bytes));
    if (!job)
        return NULL;
    job->jobs = jobs;
    job->names_group = group_name_is_well_formed(review->group);
    job->candidate = value_copy(&job->base.arena, candidate);
    job->keeps_spec = value_exists(candidate) && validator_keeps_spec(review->request);
    if (validator_is_of_tenant(candidate))
        job->author = value_copy(&job->base.arena, value_exists(review->request->user_info)
                                                       ? review->request->user_info
                                                       : value_empty_map());
    job->warn_only = !str_is(review->group, USHER_TENANTS_VALIDATOR_GROUP);
    job->base.arena.limit = limit; // the verdict goes there too
    size_t bytes = job->bytes = job->base.arena.reserved;
    jobs->open_count++;
    jobs->open_bytes += bytes;
    if (control_job_post(jobs->context->services.queue, caller, &job->base, JOB_KEY, start_job))
        return job;
    jobs->open_count--;
    jobs->open_bytes -= bytes;
    return NULL;
}

static WebhookOutcome validate_source(ReviewJobs *jobs, const WebhookReview *review, Verdict *out,
                                      Diag *diag) {
    const ManagerOptions *options = &jobs->context->options;
    Value object = review->request->object;
    if (!validator_receive(review->arena, options->name, options->namespace_name, review->request,
                           out))
        return WEBHOOK_ANSWERED;
    bool is_adopted = policy_engine_of(gvk_of(object)) != NULL;
    const ReviewJob *job = control_caller_find(review->caller, JOB_KEY);
    if (!job)
        job = post_job(jobs, review, is_adopted ? adopted_trim(review->arena, object) : object);
    if (!job || !control_caller_await(review->caller, &job->base)) {
        const char *noun = is_adopted ? "object" : "ConfigMap";
        if (review->caller->is_overdue)
            diag_set(diag, NO_SPAN, "the %s could not be checked in time", noun);
        else
            diag_set(diag, NO_SPAN, "too many %ss are waiting to be checked", noun);
        return WEBHOOK_FAILED;
    }
    *out = job->verdict;
    out->object = object;
    validator_warn_of_mode(review->arena, object, out);
    return WEBHOOK_ANSWERED;
}

static WebhookOutcome handle(const WebhookHandler *base, const WebhookReview *review, Verdict *out,
                             Diag *diag) {
    const GroupHandler *handler = (const GroupHandler *)base;
    AdmissionPhase phase =
        review->phase == ADMIT_MUTATE ? ADMISSION_MUTATING : ADMISSION_VALIDATING;
    if (phase == ADMISSION_VALIDATING && usher_is_validator_group(review->group))
        return validate_source(handler->jobs, review, out, diag);
    const ServedGroup *group = group_table_find(handler->groups, phase, review->group);
    if (group)
        return group_admit(group, review, out, diag) ? WEBHOOK_ANSWERED : WEBHOOK_FAILED;
    // The run that posts the job is pending even if the job is finished at once, because only a
    // later run is sure to have the handler that the job's pass has published.
    if (!control_caller_find(review->caller, JOB_KEY) && post_job(handler->jobs, review, NO_VALUE))
        review->caller->pending = true;
    return WEBHOOK_UNKNOWN_GROUP;
}

GroupHandler *group_handler_new(ReviewJobs *jobs, const GroupTableInput *input) {
    GroupHandler *handler = webhook_handler_new(sizeof *handler, handle);
    if (!handler)
        return NULL;
    Arena *arena = &handler->base.arena;
    LoadedPolicies *policies = &handler->base.policies;
    handler->jobs = jobs;
    if (input) {
        handler->groups = group_table_build(arena, input);
        policies->set = input->catalog->catalog.set;
    }
    if (input ? handler->groups != NULL
              : policy_set_load(arena, &(NodeVec){0}, &(PolicyOptions){0}, &policies->set,
                                &policies->warnings, &(Diag){0}))
        return handler;
    webhook_handler_release(&handler->base);
    return NULL;
}

// The steps come in reverse order, so read this file from `registration_write` upwards.
#include "controller/registration/writer.h"

#include "controller/registration/refusal_report.h"
#include "data/build.h"
#include "host/clock.h"

static ReconcileResult write_configuration(RegistrationReconciler *self);

static ConfigurationStatus *current_status(RegistrationReconciler *self) {
    return &self->statuses[self->pass.phase];
}

static KubeRequest patch_request(const RegistrationReconciler *self, Arena *arena, Value patch) {
    KubeRequest request = kube_merge_patch(
        arena, configuration_target(self->pass.phase, self->controller.context->options.name),
        patch);
    kube_query(arena, &request, "fieldManager", STR("usher"));
    return request;
}

// ---- Ending ----

// The resync would come too late, since every pass postpones it.
static ReconcileResult retry_of_refusals(const RegistrationReconciler *self) {
    ReconcileResult result = RECONCILE_DONE;
    uint64_t now = controller_now(&self->controller);
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        uint64_t due_at = self->statuses[phase].refused.expires_at;
        if (due_at > 0)
            result = reconcile_merge(
                result, (ReconcileResult){.requeue_after_ms = due_at > now ? due_at - now : 1});
    }
    return result;
}

static ReconcileResult next_configuration(RegistrationReconciler *self) {
    RegistrationPass *pass = &self->pass;
    const WebhookConfiguration *configuration = &pass->registration.configurations[pass->phase];
    current_status(self)->webhook_count = value_item_count(configuration->own_webhooks);
    if (pass->phase == ADMISSION_MUTATING) {
        pass->phase = ADMISSION_VALIDATING;
        return write_configuration(self);
    }
    self->is_complete = value_exists(configuration->object) && !pass->is_throttled &&
                        registration_progress(&pass->registration) == REGISTRATION_COMPLETE;
    refusal_report(self);
    return retry_of_refusals(self);
}

static ReconcileResult on_failure_recorded(void *data) {
    return next_configuration(data);
}

// A configuration that cannot be written does not keep the other from being written, and the
// annotations must stop saying "complete".
static ReconcileResult fail_configuration(RegistrationReconciler *self, Str error) {
    RegistrationPass *pass = &self->pass;
    Arena *arena = &self->controller.arena;
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "%.*s", STR_ARG(error));
    report_once(&current_status(self)->write_problem, LOG_ERROR, "cannot register", &diag);
    current_status(self)->is_stuck = true;
    pass->registration.refusals[pass->phase] = (RegistrationRefusal){
        str_format(arena, "the %s", admission_phases[pass->phase].configuration_kind),
        str_copy(arena, error)};
    Value patch = pass->phase == ADMISSION_VALIDATING
                      ? registration_failure_patch(arena, &pass->registration)
                      : NO_VALUE;
    if (!value_exists(patch))
        return reconcile_merge(RECONCILE_FAILED, next_configuration(self));
    KubeRequest request = patch_request(self, arena, patch);
    controller_send(&self->controller, &request, &pass->reply);
    return (ReconcileResult){.next = on_failure_recorded, .failed = true};
}

// A conflict is no failure: it only shows that the pass has read old state. A single failure, as
// while an API server restarts, is only tried again.
static ReconcileResult fail_request(RegistrationReconciler *self) {
    const KubeReply *reply = &self->pass.reply;
    ConfigurationStatus *status = current_status(self);
    self->is_complete = false;
    if (status->has_failed && !kube_is_conflict(reply))
        return fail_configuration(self, str_from(reply->error.message));
    status->has_failed |= !kube_is_conflict(reply);
    return report_failed_write(&status->write_problem, "cannot register", reply);
}

// ---- Finding out what is refused ----

// Whether the failure may be about what the patch holds. etcd's limit on size comes as a 500.
static bool is_refusal(const KubeReply *reply) {
    int status = reply->status;
    return (status / 100 == 4 && status != 401 && status != 404 && status != 408 && status != 429 &&
            !kube_is_conflict(reply) && !kube_is_rbac_denial(reply)) ||
           status == 500;
}

void registration_recall_refusals(RegistrationReconciler *self) {
    Registration *registration = &self->pass.registration;
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        RefusedWrite *refused = &self->statuses[phase].refused;
        if (!refused_write_holds(refused, registration, phase, controller_now(&self->controller)))
            continue;
        registration->accepted[phase] = &refused->accepted;
        registration->refusals[phase] = refusal_summary(&self->controller.arena, refused);
    }
}

static Value webhooks_for(Arena *arena, PlanInput input, WebhookRequirementVec requirements) {
    input.requirements = requirements;
    WebhookPlan plan = plan_make(arena, &input);
    return plan_to_json(arena, &plan);
}

// Whether `accepted` gives other webhooks than those that were refused. If every dry run was
// accepted, the cause is one that dry runs do not show: the matchConditions, or the size that etcd
// takes. Either may be helped by leaving the matchConditions to usher, so this takes them out.
static bool differs_from_refused(Arena *arena, const PlanInput *refused,
                                 WebhookRequirementVec *accepted) {
    Value tried = webhooks_for(arena, *refused, refused->requirements);
    if (!value_equal(tried, webhooks_for(arena, *refused, *accepted)))
        return true;
    for (size_t i = 0; i < accepted->len; i++)
        accepted->items[i].match_conditions = NO_VALUE;
    return !value_equal(tried, webhooks_for(arena, *refused, *accepted));
}

// The groups have changed, so the server must be given them before they are written. That takes a
// new pass.
static ReconcileResult keep_search_result(RegistrationReconciler *self) {
    RegistrationPass *pass = &self->pass;
    const Registration *registration = &pass->registration;
    Arena *scratch = &self->controller.arena;
    WebhookRequirementVec accepted = refusal_search_requirements(&pass->search, scratch);
    if (pass->search.stage == REFUSAL_STUCK ||
        !differs_from_refused(scratch, &registration->plans[pass->phase].input, &accepted))
        return fail_configuration(self, pass->write_error);
    bool is_kept = !scratch->exhausted &&
                   refused_write_keep(&current_status(self)->refused, registration, pass->phase,
                                      &pass->search, &accepted, controller_now(&self->controller));
    return is_kept ? RECONCILE_REQUEUE : RECONCILE_FAILED;
}

static ReconcileResult on_search_dry_run(void *data);

static ReconcileResult continue_search(RegistrationReconciler *self) {
    RegistrationPass *pass = &self->pass;
    if (self->controller.arena.exhausted)
        return RECONCILE_FAILED;
    if (pass->search.stage >= REFUSAL_DONE)
        return keep_search_result(self);
    Arena *arena = &pass->dry_run_arena;
    arena_free(arena);
    *arena = arena_make(REFUSED_WRITE_MAX_MEMORY);
    Registration trial = pass->registration;
    PlanInput input = trial.plans[pass->phase].input;
    input.requirements = refusal_search_requirements(&pass->search, arena);
    trial.plans[pass->phase] = plan_make(arena, &input);
    RegistrationDecision decision = registration_decide(
        arena, &trial, pass->phase, (RegistrationHistory){0}, clock_unix_nanos() / NANOS_PER_MILLI);
    KubeRequest request = patch_request(self, arena, decision.patch);
    kube_dry_run(arena, &request);
    if (arena->exhausted)
        return RECONCILE_FAILED;
    kube_group_send(self->controller.group, arena, &request, kube_store_reply, &pass->reply);
    return (ReconcileResult){.next = on_search_dry_run};
}

static ReconcileResult on_search_dry_run(void *data) {
    RegistrationReconciler *self = data;
    const KubeReply *reply = &self->pass.reply;
    if (!reply->ok && !is_refusal(reply))
        return fail_request(self);
    refusal_search_take(&self->pass.search, str_from(reply->ok ? "" : reply->error.message));
    return continue_search(self);
}

static ReconcileResult on_search_api_groups(void *data) {
    RegistrationReconciler *self = data;
    RegistrationPass *pass = &self->pass;
    if (!pass->reply.ok)
        return fail_request(self);
    pass->search = refusal_search_start(
        &self->controller.arena, &pass->registration.plans[pass->phase].input,
        &pass->registration.configurations[pass->phase].state, pass->reply.json);
    return continue_search(self);
}

static ReconcileResult list_api_groups(RegistrationReconciler *self,
                                       ReconcileResult (*next)(void *data)) {
    controller_send(&self->controller, &(KubeRequest){.path = STR("/apis")}, &self->pass.reply);
    return (ReconcileResult){.next = next};
}

static ReconcileResult on_write_failed(RegistrationReconciler *self) {
    RegistrationPass *pass = &self->pass;
    if (!is_refusal(&pass->reply) || pass->registration.is_frozen[pass->phase])
        return fail_request(self);
    pass->write_error = str_copy(&self->controller.arena, str_from(pass->reply.error.message));
    return list_api_groups(self, on_search_api_groups);
}

// ---- Writing ----

static ReconcileResult note_applied(RegistrationReconciler *self) {
    ConfigurationStatus *status = current_status(self);
    status->applied_hash = self->pass.decision.desired_hash;
    status->write_problem = 0;
    status->has_failed = status->is_stuck = false;
    return next_configuration(self);
}

static ReconcileResult on_written(void *data) {
    RegistrationReconciler *self = data;
    RegistrationPass *pass = &self->pass;
    if (!pass->reply.ok)
        return on_write_failed(self);
    WebhookConfiguration *written = &pass->registration.configurations[pass->phase];
    *written = configuration_read(&self->controller.arena, pass->reply.json);
    refused_write_follow(&current_status(self)->refused, written);
    self->write_count++;
    LOG(LOG_INFO, "registered", log_cstr("kind", admission_phases[pass->phase].configuration_kind),
        log_int("entries", (int64_t)value_item_count(written->own_webhooks)),
        log_cstr("state", registration_progress_names[registration_progress(&pass->registration)]));
    // The write may have published a CA, and the informer says so only if its watch works.
    controller_enqueue_installation(&self->certs->controller);
    return note_applied(self);
}

static ReconcileResult on_api_groups(void *data) {
    RegistrationReconciler *self = data;
    if (!self->pass.reply.ok)
        return fail_request(self);
    self->pass.registration.plans[self->pass.phase].api_groups = self->pass.reply.json;
    return write_configuration(self);
}

static ReconcileResult on_dry_run(void *data) {
    RegistrationReconciler *self = data;
    RegistrationPass *pass = &self->pass;
    DryRunOutcome outcome =
        registration_take_dry_run(&pass->registration, pass->phase, &pass->reply);
    if (outcome == DRY_RUN_FAILED)
        return on_write_failed(self);
    if (outcome == DRY_RUN_DECIDE_AGAIN)
        return write_configuration(self);
    return list_api_groups(self, on_api_groups);
}

static ReconcileResult send_patch(RegistrationReconciler *self) {
    Controller *controller = &self->controller;
    RegistrationPass *pass = &self->pass;
    bool is_dry_run = pass->decision.action == REGISTRATION_DRY_RUN;
    KubeRequest request = patch_request(self, &controller->arena, pass->decision.patch);
    if (is_dry_run)
        kube_dry_run(&controller->arena, &request);
    if (pass->decision.action == REGISTRATION_REPAIR)
        repair_limiter_count(&current_status(self)->repairs, controller_now(controller));
    controller_send(controller, &request, &pass->reply);
    return (ReconcileResult){.next = is_dry_run ? on_dry_run : on_written};
}

static void report_narrowing(ConfigurationStatus *status, Str webhook) {
    Diag diag = {.fix = "on AKS, set the annotation admissions.enforcer/disabled to \"true\"; then "
                        "remove the terms"};
    diag_set(&diag, NO_SPAN, "the selectors of %.*s have terms that are not usher's",
             STR_ARG(webhook));
    if (webhook.len == 0)
        status->narrowing_problem = 0;
    else
        report_once(&status->narrowing_problem, LOG_WARN, "another writer has narrowed an entry",
                    &diag);
}

static void report_missing(RegistrationReconciler *self) {
    Diag diag = {.fix = "install usher again: it never creates its own configurations"};
    diag_set(&diag, NO_SPAN, "there is no %s '%.*s'",
             admission_phases[self->pass.phase].configuration_kind,
             STR_ARG(self->controller.context->options.name));
    report_once(&current_status(self)->write_problem, LOG_WARN, "cannot register", &diag);
}

static ReconcileResult write_configuration(RegistrationReconciler *self) {
    RegistrationPass *pass = &self->pass;
    ConfigurationStatus *status = current_status(self);
    RegistrationHistory history = {
        status->applied_hash,
        repair_limiter_delay(&status->repairs, controller_now(&self->controller))};
    pass->decision = registration_decide(&self->controller.arena, &pass->registration, pass->phase,
                                         history, clock_unix_nanos() / NANOS_PER_MILLI);
    if (self->controller.arena.exhausted)
        return RECONCILE_FAILED;
    report_narrowing(status, pass->decision.narrowed_webhook);
    ReconcileResult requeue = pass->decision.requeue;
    switch (pass->decision.action) {
    case REGISTRATION_MISSING:
        report_missing(self);
        status->has_failed = status->is_stuck = false;
        return next_configuration(self);
    case REGISTRATION_THROTTLED:
        pass->is_throttled = true;
        return reconcile_merge(requeue, next_configuration(self));
    case REGISTRATION_UP_TO_DATE:
        return reconcile_merge(requeue, note_applied(self));
    default:
        return reconcile_merge(requeue, send_patch(self));
    }
}

ReconcileResult registration_write(RegistrationReconciler *self) {
    Registration *registration = &self->pass.registration;
    registration->required_cas =
        cert_reconciler_required_cas(self->certs, &self->controller.arena, self->pass.secret.value);
    bool can_write =
        !self->controller.context->is_shutting_down && registration->required_cas.len > 0;
    // The probe needs the policy validator's webhook, which is in the validating configuration.
    connectivity_want(&self->connectivity,
                      can_write && registration_progress(registration) == REGISTRATION_PROBING &&
                          value_exists(registration->configurations[ADMISSION_VALIDATING].object));
    uint64_t wait_ms = connectivity_wait_ms(&self->connectivity);
    if (wait_ms > 0 || !can_write)
        return (ReconcileResult){.requeue_after_ms = wait_ms};
    self->pass.phase = ADMISSION_MUTATING;
    return write_configuration(self);
}

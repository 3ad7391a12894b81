// doctor/collect/calls/trials.c: sends the trials that doctor/samples/trials.h plans. The trials
// run concurrently. Each goes through the phases below, and a phase begins when all the requests of
// the one before have ended.
#include "doctor/samples/trials.h"

#include "data/build.h"
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/samples/blame.h"
#include "doctor/samples/offline_evaluation.h"
#include "offline/dry_run/fill.h"

typedef enum {
    PHASE_DRY_RUN,
    PHASE_MUTATIONS, // repeats, since each step needs the result of the one before
    PHASE_VALIDATIONS,
    PHASE_RECHECKS,
    PHASE_CONTROLS,
    PHASE_DONE,
} TrialPhase;

typedef struct {
    DoctorCollector *collector;
    DoctorTrial *trial;
    TrialPhase phase;
    size_t waiting;           // requests that have not ended
    AdmissionRequest request; // with the object as the steps so far have left it
    const Schema *schema;     // NULL if it is not known
    // The next mutator: policies come before webhooks, in each of the two passes.
    unsigned round;
    size_t next;
    bool has_unknown;
} TrialRun;

static void advance(TrialRun *run);

static void on_request_ended(void *data) {
    TrialRun *run = data;
    if (--run->waiting == 0)
        advance(run);
}

// ---- One step ----

typedef struct {
    TrialRun *run;
    DoctorStep *step;
} PendingStep;

static void on_review(void *data) {
    const PendingStep *pending = data;
    Arena *arena = pending->run->collector->arena;
    DoctorStep *step = pending->step;
    DoctorResponse *response = &step->response;
    *response = response_of_review(arena, step->admitter->webhook, &step->review);
    Diag diag = {0};
    if (pending->run->schema && value_is_set(response->object) &&
        !schema_decode(arena, pending->run->schema, step->before, response->object, false,
                       &response->object, &diag))
        *response = (DoctorResponse){RESPONSE_BAD_PATCH, str_copy(arena, str_from(diag.message))};
    on_request_ended(pending->run);
}

// Returns false if the policy's conditions or binding leave the request out.
static bool run_policy(TrialRun *run, DoctorStep *step, const AdmissionRequest *request) {
    const DoctorAdmitter *admitter = step->admitter;
    DoctorPolicyResult result = doctor_run_policy(run->collector->arena, run->collector->evidence,
                                                  admitter, run->schema, request);
    step->error = result.error;
    if (result.fetch.state != KUBE_FETCH_OK)
        step->response.text = result.fetch.reason;
    else if (result.allowed)
        step->response = (DoctorResponse){RESPONSE_ALLOWED, .object = result.object};
    else
        step->response = (DoctorResponse){
            admitter_mutates(admitter) ? RESPONSE_BAD_PATCH : RESPONSE_DENIED, result.message};
    return result.fetch.state != KUBE_FETCH_NOT_FOUND;
}

// Adds a step to `steps` if the request matches. Unless `sends`, a webhook's answer stays unknown.
static DoctorStep *ask(TrialRun *run, DoctorStepVec *steps, const DoctorAdmitter *admitter,
                       Value object, bool sends) {
    DoctorCollector *collector = run->collector;
    Arena *arena = collector->arena;
    AdmissionRequest request = run->request;
    request.object = object;
    // The API server generates the name between the two phases.
    if (!admitter_mutates(admitter) && !request.name.len) {
        Str prefix = value_text(object, "metadata.generateName");
        request.name = str_concat(arena, prefix, STR(PLACEHOLDER_SUFFIX));
        request.object =
            value_with_path(arena, object, "metadata.name", value_string(request.name));
    }
    DoctorMatch match = admitter_match(arena, collector->evidence, admitter, &request);
    if (match.outcome != WEBHOOK_CALLED && match.outcome != WEBHOOK_MATCH_UNKNOWN)
        return NULL;
    DoctorStep *step = ARENA_NEW(arena, DoctorStep, 1);
    PendingStep *pending = ARENA_NEW(arena, PendingStep, 1);
    if (!step || !pending)
        return NULL;
    *step = (DoctorStep){admitter, .follows_unknown = run->has_unknown, .before = object};
    *pending = (PendingStep){run, step};
    if ((admitter->policy && !run_policy(run, step, &request)) || !VEC_PUSH(arena, steps, step))
        return NULL;
    const DoctorEndpoint *endpoint =
        admitter->webhook ? doctor_prompt_endpoint(admitter->webhook) : NULL;
    // Only the API server can convert the object for a webhook that matches another version.
    if (sends && endpoint && match.outcome == WEBHOOK_CALLED &&
        gvk_eq(match.match.kind, request.kind)) {
        run->waiting++;
        doctor_send_review(collector, admitter->webhook, endpoint,
                           doctor_make_review(arena, admitter->webhook, &request), &step->review,
                           on_review, pending);
    }
    return step;
}

// ---- The phases ----

static void send_dry_run(TrialRun *run) {
    DoctorTrial *trial = run->trial;
    if (trial->dry_run.description.len) // it is a webhook's sample, which has been sent
        return;
    trial->dry_run.fetch = trial->sample.can_dry_run;
    if (trial->dry_run.fetch.state == KUBE_FETCH_OK)
        trial->dry_run.fetch = doctor_can_repeat_dry_run(
            run->collector->arena, run->collector->evidence, &trial->sample.request);
    if (trial->dry_run.fetch.state != KUBE_FETCH_OK)
        return;
    run->waiting++;
    doctor_send_dry_run(run->collector, &trial->sample.request, &trial->dry_run, on_request_ended,
                        run);
}

static void begin_replay(TrialRun *run) {
    Arena *arena = run->collector->arena;
    DoctorEvidence *evidence = run->collector->evidence;
    DoctorTrial *trial = run->trial;
    if (trial->dry_run.fetch.state != KUBE_FETCH_OK)
        trial->refusal = refusal_read(trial->reported);
    else if (!dry_run_passed_admission(&trial->dry_run))
        trial->refusal = refusal_read(trial->dry_run.message);
    // The checks of calls explain a failure to connect, whichever request has met it.
    if (trial->dry_run.fetch.state == KUBE_FETCH_OK && !trial_has_bad_response(trial))
        (void)VEC_PUSH(arena, &evidence->dry_runs, &trial->dry_run);
    run->request = trial_first_request(arena, evidence, trial);
    run->schema = schema_builtin(run->request.kind);
    if (!run->schema && value_exists(trial->sample.crd) &&
        !schema_from_crd(arena, trial->sample.crd, run->request.kind.version, &run->schema,
                         &(Diag){0}))
        run->schema = NULL;
}

// After an unknown step the object may have changed, and then the API server calls again.
static bool is_reinvoked(const TrialRun *run, const DoctorAdmitter *admitter) {
    const DoctorStep *first = trial_step_of(run->trial, admitter);
    return first && first->response.kind == RESPONSE_ALLOWED && admitter_is_reinvoked(admitter) &&
           (!value_equal(step_result(first), run->request.object) ||
            (run->has_unknown && run->trial->refusal.kind != REFUSAL_NONE));
}

// Asks the next mutator. Returns false if there is none.
static bool ask_next_mutator(TrialRun *run) {
    const DoctorEvidence *evidence = run->collector->evidence;
    DoctorStepVec *steps = &run->trial->mutations;
    const DoctorStep *last = steps->len ? steps->items[steps->len - 1] : NULL;
    if (last) {
        run->request.object = step_result(last);
        run->has_unknown |= last->response.kind != RESPONSE_ALLOWED;
    }
    for (; run->round < 4; run->round++, run->next = 0) {
        bool is_second = run->round >= 2;
        // The built-in plugins run again too, and mount the token in the containers that were
        // added.
        if (run->round == 2 && run->next == 0 && run->request.operation == OPERATION_CREATE)
            run->request.object =
                sample_with_plugins(run->collector->arena, evidence, run->request.object);
        while (run->next < evidence->admitters->len) {
            const DoctorAdmitter *admitter = &evidence->admitters->items[run->next++];
            if (!admitter_mutates(admitter) || (admitter->webhook != NULL) != run->round % 2 ||
                (is_second && !is_reinvoked(run, admitter)))
                continue;
            DoctorStep *step = ask(run, steps, admitter, run->request.object, true);
            if (step) {
                step->reinvoked = is_second;
                return true;
            }
        }
    }
    return false;
}

static void ask_validators(TrialRun *run) {
    const DoctorAdmitterVec *all = run->collector->evidence->admitters;
    DoctorTrial *trial = run->trial;
    bool is_exact = trial->dry_run.ok;
    run->has_unknown = run->has_unknown && !is_exact;
    for (size_t i = 0; i < all->len; i++) {
        const DoctorAdmitter *admitter = &all->items[i];
        bool has_answered = admitter->webhook && admitter->webhook->fails_closed &&
                            dry_run_passed_admission(&trial->dry_run);
        if (!admitter_mutates(admitter))
            ask(run, &trial->validations, admitter,
                is_exact ? trial->dry_run.object : run->request.object, !has_answered);
    }
}

static void ask_denier_again(TrialRun *run) {
    DoctorTrial *trial = run->trial;
    if (trial->refusal.kind != REFUSAL_CALL_FAILED)
        trial->denier = trial_refuser(trial);
    for (size_t i = 0; trial->denier && i < trial->mutations.len; i++) {
        const DoctorStep *step = trial->mutations.items[i];
        if (step->admitter == trial->denier)
            return;
        if (i == 0)
            ask(run, &trial->rechecks, trial->denier, step->before, true);
        if (!value_equal(step->before, step_result(step)))
            ask(run, &trial->rechecks, trial->denier, step_result(step), true);
    }
}

static void send_controls(TrialRun *run) {
    DoctorCollector *collector = run->collector;
    blame_plan_controls(collector->arena, collector->evidence, run->trial);
    for (size_t i = 0; i < run->trial->controls.len; i++) {
        DoctorControl *control = run->trial->controls.items[i];
        if (doctor_can_repeat_dry_run(collector->arena, collector->evidence, &control->request)
                .state != KUBE_FETCH_OK)
            continue;
        run->waiting++;
        doctor_send_dry_run(collector, &control->request, &control->dry_run, on_request_ended, run);
    }
}

static void advance(TrialRun *run) {
    while (run->waiting == 0 && run->phase != PHASE_DONE) {
        if (run->phase == PHASE_MUTATIONS && ask_next_mutator(run))
            continue;
        run->phase++;
        if (run->phase == PHASE_MUTATIONS)
            begin_replay(run);
        else if (run->phase == PHASE_VALIDATIONS)
            ask_validators(run);
        else if (run->phase == PHASE_RECHECKS)
            ask_denier_again(run);
        else if (run->phase == PHASE_CONTROLS)
            send_controls(run);
    }
}

void collect_trials(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    if (evidence->options.read_only)
        return;
    trials_plan(collector->arena, evidence);
    for (size_t i = 0; i < evidence->trials.len; i++) {
        TrialRun *run = ARENA_NEW(collector->arena, TrialRun, 1);
        if (!run)
            return;
        *run = (TrialRun){collector, evidence->trials.items[i]};
        send_dry_run(run);
        advance(run);
    }
}

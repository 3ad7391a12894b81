// Mutating webhooks are called one after another, and validating ones together after that. If they
// all hang, the request runs out of time even though each of them fails open.
#include "doctor/checks/conduct.h"

#include "doctor/checks/attribution.h"
#include "doctor/checks/fixes.h"
#include "doctor/samples/offline_evaluation.h"

#define TOO_LONG_SECONDS 30
#define SYMPTOM "request did not complete within requested timeout"
#define MAX_EVENTS_TRIED 20

typedef struct {
    AdmissionRequest request;
    Value event;                      // in which it ran out of time, or absent
    VEC(const DoctorWebhook *) hooks; // those that count
    const DoctorWebhook *heaviest;    // of the examined ones
    int64_t seconds;
} WebhookChain;

typedef VEC(WebhookChain) WebhookChainVec;

static int64_t weight_of(const DoctorWebhook *hook) {
    bool twice = str_is(value_text(hook->spec, "reinvocationPolicy"), "IfNeeded");
    return hook->timeout_seconds * (twice ? 2 : 1);
}

static void add_path(DoctorReport *report, WebhookChainVec *paths, AdmissionRequest request,
                     Value event) {
    const DoctorEvidence *evidence = report->evidence;
    WebhookChain path = {request, event};
    const DoctorWebhook *slowest_validator = NULL;
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        const DoctorWebhook *hook = &evidence->hooks.items[i];
        if (!doctor_would_call(evidence, hook, &request))
            continue;
        if (hook->kind == WEBHOOK_MUTATING)
            (void)VEC_PUSH(report->arena, &path.hooks, hook);
        else if (!slowest_validator || hook->timeout_seconds > slowest_validator->timeout_seconds)
            slowest_validator = hook;
    }
    if (slowest_validator)
        (void)VEC_PUSH(report->arena, &path.hooks, slowest_validator);
    for (size_t i = 0; i < path.hooks.len; i++) {
        const DoctorWebhook *hook = path.hooks.items[i];
        path.seconds += weight_of(hook);
        if (hook->examined && (!path.heaviest || weight_of(hook) > weight_of(path.heaviest)))
            path.heaviest = hook;
    }
    if (path.heaviest && path.seconds >= TOO_LONG_SECONDS)
        (void)VEC_PUSH(report->arena, paths, path);
}

// Such an Event is about a controller's attempt to create a Pod.
static void add_events(DoctorReport *report, WebhookChainVec *paths) {
    const DoctorEvidence *evidence = report->evidence;
    StrVec tried = {0};
    for (size_t i = 0; i < value_item_count(evidence->events.value) && tried.len < MAX_EVENTS_TRIED;
         i++) {
        Value event = evidence->events.value.items[i];
        Str namespace_name = value_text(event, "metadata.namespace");
        if (!str_contains(value_text(event, "message"), STR(SYMPTOM)) ||
            !event_is_current(evidence, event, 0) || str_vec_has(&tried, namespace_name))
            continue;
        (void)VEC_PUSH(report->arena, &tried, namespace_name);
        add_path(report, paths,
                 sample_default_request(report->arena, evidence,
                                        &(SampleTarget){POD_KIND, OPERATION_CREATE}, namespace_name,
                                        NO_VALUE),
                 event);
    }
}

static bool repeats_earlier_sample(const DoctorEvidence *evidence, const DoctorWebhook *hook) {
    const AdmissionRequest *own = &hook->sample.request;
    for (const DoctorWebhook *other = evidence->hooks.items; other < hook; other++)
        if (other->sample.fetch.state == KUBE_FETCH_OK &&
            other->sample.request.operation == own->operation && value_is_set(own->object) &&
            value_equal(other->sample.request.object, own->object))
            return true;
    return false;
}

static void report_path(DoctorReport *report, const WebhookChain *path) {
    Arena *arena = report->arena;
    Str what = sample_describe(arena, &path->request);
    DoctorFinding *finding =
        doctor_finding_for(report, &(DoctorAdmitter){path->heaviest},
                           value_exists(path->event) ? SEVERITY_ERROR : SEVERITY_WARNING,
                           str_format(arena, "one %.*s can wait %d s for webhooks", STR_ARG(what),
                                      (int)path->seconds));
    int64_t calls = 0;
    for (size_t i = 0; i < path->hooks.len; i++) {
        const DoctorWebhook *hook = path->hooks.items[i];
        bool twice = weight_of(hook) > hook->timeout_seconds;
        calls += twice ? 2 : 1;
        finding_evidence(finding, "%d s%s for %.*s (%s, in %.*s)", (int)hook->timeout_seconds,
                         twice ? ", twice," : "", STR_ARG(hook->name), doctor_webhook_kind(hook),
                         STR_ARG(hook->configuration));
    }
    finding_event(finding, path->event);
    finding_effect(finding,
                   "the API server gives up after 34 s, so if they hang the request fails, "
                   "even if all of them are Ignore");
    int64_t share = (TOO_LONG_SECONDS - 1) / (calls > 0 ? calls : 1);
    share = share > 10 ? 10 : share < 1 ? 1 : share;
    finding_fix(finding, "Lower the timeouts. A sound webhook answers in milliseconds:");
    for (size_t i = 0; i < path->hooks.len; i++)
        if (path->hooks.items[i]->timeout_seconds > share)
            fix_patch_webhook(finding, path->hooks.items[i], "timeoutSeconds", value_int(share));
}

static bool is_worse(const WebhookChain *a, const WebhookChain *b) {
    if (value_exists(a->event) != value_exists(b->event))
        return value_exists(a->event);
    return a->seconds > b->seconds || (a->seconds == b->seconds && a < b);
}

static void run(const DoctorEvidence *evidence, DoctorReport *report) {
    WebhookChainVec paths = {0};
    add_events(report, &paths);
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        const DoctorWebhook *hook = &evidence->hooks.items[i];
        if (hook->examined && hook->kind != WEBHOOK_CONVERSION &&
            doctor_require(report, hook, hook->sample.fetch) &&
            !repeats_earlier_sample(evidence, hook))
            add_path(report, &paths, hook->sample.request, NO_VALUE);
    }
    // Each webhook is told only of its worst.
    for (size_t i = 0; i < paths.len; i++) {
        bool is_worst = true;
        for (size_t j = 0; is_worst && j < paths.len; j++)
            is_worst = paths.items[j].heaviest != paths.items[i].heaviest ||
                       !is_worse(&paths.items[j], &paths.items[i]);
        if (is_worst)
            report_path(report, &paths.items[i]);
    }
}

const DoctorCheck check_timeouts_add_up = {"timeouts-add-up", .of_cluster = run};

// doctor/checks/risks/timeouts_add_up.c: timeouts-add-up. Mutating webhooks are called one after
// another, and then validating webhooks are called in parallel. If they all hang, the request times
// out even though each webhook fails open.
#include "doctor/checks.h"

#include "doctor/checks/fixes.h"
#include "doctor/samples/sample.h"

#define TOO_LONG_SECONDS 30
#define SYMPTOM "request did not complete within requested timeout"
#define MAX_EVENTS_TRIED 20

typedef struct {
    AdmissionRequest request;
    Value event;                         // an Event in which the request timed out, or absent
    VEC(const DoctorWebhook *) webhooks; // the webhooks whose timeouts add up
    const DoctorWebhook *slowest;        // the examined webhook that can wait longest
    int64_t seconds;
} WebhookChain;

typedef VEC(WebhookChain) WebhookChainVec;

static int64_t longest_wait(const DoctorWebhook *webhook) {
    bool twice = str_is(value_text(webhook->spec, "reinvocationPolicy"), "IfNeeded");
    return webhook->timeout_seconds * (twice ? 2 : 1);
}

static void add_chain(DoctorReport *report, WebhookChainVec *chains, AdmissionRequest request,
                      Value event) {
    const DoctorEvidence *evidence = report->evidence;
    WebhookChain chain = {request, event};
    const DoctorWebhook *slowest_validator = NULL;
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *webhook = &evidence->webhooks.items[i];
        if (!doctor_would_call(evidence, webhook, &request))
            continue;
        if (webhook->kind == WEBHOOK_MUTATING)
            (void)VEC_PUSH(report->arena, &chain.webhooks, webhook);
        else if (!slowest_validator ||
                 webhook->timeout_seconds > slowest_validator->timeout_seconds)
            slowest_validator = webhook;
    }
    if (slowest_validator)
        (void)VEC_PUSH(report->arena, &chain.webhooks, slowest_validator);
    for (size_t i = 0; i < chain.webhooks.len; i++) {
        const DoctorWebhook *webhook = chain.webhooks.items[i];
        chain.seconds += longest_wait(webhook);
        if (webhook->examined &&
            (!chain.slowest || longest_wait(webhook) > longest_wait(chain.slowest)))
            chain.slowest = webhook;
    }
    if (chain.slowest && chain.seconds >= TOO_LONG_SECONDS)
        (void)VEC_PUSH(report->arena, chains, chain);
}

// Adds the requests that timed out according to Events. Such an Event is assumed to be about a
// controller's attempt to create a Pod.
static void add_events(DoctorReport *report, WebhookChainVec *chains) {
    const DoctorEvidence *evidence = report->evidence;
    StrVec tried = {0};
    for (size_t i = 0; i < value_item_count(evidence->events.value) && tried.len < MAX_EVENTS_TRIED;
         i++) {
        Value event = evidence->events.value.items[i];
        Str namespace_name = object_namespace(event);
        if (!str_contains(value_text(event, "message"), STR(SYMPTOM)) ||
            !event_is_current(evidence, event, 0) || str_vec_has(&tried, namespace_name))
            continue;
        (void)VEC_PUSH(report->arena, &tried, namespace_name);
        add_chain(report, chains,
                  sample_default_request(report->arena, evidence,
                                         &(SampleTarget){POD_KIND, OPERATION_CREATE},
                                         namespace_name, NO_VALUE),
                  event);
    }
}

static bool repeats_earlier_sample(const DoctorEvidence *evidence, const DoctorWebhook *webhook) {
    const AdmissionRequest *own = &webhook->sample.request;
    for (const DoctorWebhook *other = evidence->webhooks.items; other < webhook; other++)
        if (other->sample.fetch.state == KUBE_FETCH_OK &&
            other->sample.request.operation == own->operation && value_is_set(own->object) &&
            value_equal(other->sample.request.object, own->object))
            return true;
    return false;
}

static void report_chain(DoctorReport *report, const WebhookChain *chain) {
    Arena *arena = report->arena;
    Str what = sample_describe(arena, &chain->request);
    DoctorFinding *finding = doctor_finding(
        report, chain->slowest, value_exists(chain->event) ? SEVERITY_ERROR : SEVERITY_WARNING,
        "one %.*s can wait %d s for webhooks", STR_ARG(what), (int)chain->seconds);
    int64_t calls = 0;
    for (size_t i = 0; i < chain->webhooks.len; i++) {
        const DoctorWebhook *webhook = chain->webhooks.items[i];
        bool twice = longest_wait(webhook) > webhook->timeout_seconds;
        calls += twice ? 2 : 1;
        finding_evidence(finding, "%d s%s for %.*s (%s, in %.*s)", (int)webhook->timeout_seconds,
                         twice ? ", twice," : "", STR_ARG(webhook->name),
                         doctor_webhook_kind(webhook), STR_ARG(webhook->configuration));
    }
    finding_event(finding, chain->event);
    finding_effect(finding,
                   "the API server gives up after 34 s, so if they hang the request fails, "
                   "even if all of them are Ignore");
    int64_t share = (TOO_LONG_SECONDS - 1) / (calls > 0 ? calls : 1);
    share = share > 10 ? 10 : share < 1 ? 1 : share;
    finding_fix(finding, "Lower the timeouts. A sound webhook answers in milliseconds:");
    for (size_t i = 0; i < chain->webhooks.len; i++)
        if (chain->webhooks.items[i]->timeout_seconds > share)
            fix_patch_webhook(finding, chain->webhooks.items[i], "timeoutSeconds",
                              value_int(share));
}

static bool is_worse(const WebhookChain *a, const WebhookChain *b) {
    if (value_exists(a->event) != value_exists(b->event))
        return value_exists(a->event);
    return a->seconds > b->seconds || (a->seconds == b->seconds && a < b);
}

static void run(DoctorReport *report) {
    const DoctorEvidence *evidence = report->evidence;
    WebhookChainVec chains = {0};
    add_events(report, &chains);
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *webhook = &evidence->webhooks.items[i];
        if (webhook->examined && webhook->kind != WEBHOOK_CONVERSION &&
            doctor_require(report, webhook, webhook->sample.fetch) &&
            !repeats_earlier_sample(evidence, webhook))
            add_chain(report, &chains, webhook->sample.request, NO_VALUE);
    }
    // Each webhook gets a finding only for its worst request.
    for (size_t i = 0; i < chains.len; i++) {
        bool is_worst = true;
        for (size_t j = 0; is_worst && j < chains.len; j++)
            is_worst = chains.items[j].slowest != chains.items[i].slowest ||
                       !is_worse(&chains.items[j], &chains.items[i]);
        if (is_worst)
            report_chain(report, &chains.items[i]);
    }
}

const DoctorCheck check_timeouts_add_up = {"timeouts-add-up", .of_cluster = run};

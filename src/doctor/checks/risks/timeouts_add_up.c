// doctor/checks/risks/timeouts_add_up.c: timeouts-add-up. Mutating webhooks are called one after
// another, and then validating webhooks are called in parallel. If those that fail open all hang
// for long enough, the request times out, which failurePolicy: Ignore was meant to prevent.
//
// A hanging webhook that fails closed ends the request anyway, whatever its timeout. So a sum that
// is too long only with such webhooks is a note, unless the mutating timeouts that somebody has
// raised above the default are too long by themselves.
#include "doctor/checks.h"

#include "doctor/checks/fixes.h"
#include "doctor/samples/sample.h"

#include <stdlib.h>

// The API server's deadline for a write.
#define DEADLINE_SECONDS 34
// A request that was seen to time out is blamed on webhooks that can take this much of its time.
#define SUSPECT_SECONDS 30
#define DEFAULT_TIMEOUT_SECONDS 10
#define SYMPTOM "request did not complete within requested timeout"
#define MAX_EVENTS_TRIED 20

typedef struct {
    const DoctorWebhook *webhook;
    int64_t calls; // 2 if it may be reinvoked
} ChainLink;

// The webhooks whose timeouts add up for one request.
typedef struct {
    AdmissionRequest request;
    Value event; // an Event in which the request timed out, or absent
    DoctorSeverity severity;
    bool only_open; // the webhooks that fail closed are left out
    VEC(ChainLink) links;
    const DoctorWebhook *slowest; // the examined webhook that can wait longest
    int64_t slowest_wait, seconds, calls;
} WebhookChain;

typedef VEC(WebhookChain) WebhookChainVec;
typedef VEC(const DoctorWebhook *) WebhookRefVec;

static void add_link(Arena *arena, WebhookChain *chain, ChainLink link) {
    int64_t wait = link.webhook->timeout_seconds * link.calls;
    chain->seconds += wait;
    chain->calls += link.calls;
    if (link.webhook->examined && wait > chain->slowest_wait) {
        chain->slowest = link.webhook;
        chain->slowest_wait = wait;
    }
    (void)VEC_PUSH(arena, &chain->links, link);
}

// `called` has the mutating webhooks first, in call order.
static void add_links(Arena *arena, WebhookChain *chain, const WebhookRefVec *called) {
    const DoctorWebhook *slowest_validator = NULL;
    for (size_t i = 0; i < called->len; i++) {
        const DoctorWebhook *webhook = called->items[i];
        if (webhook->fails_closed && chain->only_open)
            continue;
        // A webhook is called again only if a later one changes the object.
        bool is_reinvoked = i + 1 < called->len && called->items[i + 1]->kind == WEBHOOK_MUTATING &&
                            str_is(value_text(webhook->spec, "reinvocationPolicy"), "IfNeeded");
        if (webhook->kind == WEBHOOK_MUTATING)
            add_link(arena, chain, (ChainLink){webhook, is_reinvoked ? 2 : 1});
        else if (!slowest_validator ||
                 webhook->timeout_seconds > slowest_validator->timeout_seconds)
            slowest_validator = webhook;
    }
    if (slowest_validator)
        add_link(arena, chain, (ChainLink){slowest_validator, 1});
}

// A raised timeout says that the webhook may need that long, and several cannot all have it.
static bool raised_timeouts_collide(const WebhookChain *chain) {
    int64_t count = 0, seconds = 0;
    for (size_t i = 0; i < chain->links.len; i++) {
        const ChainLink *link = &chain->links.items[i];
        if (link->webhook->kind != WEBHOOK_MUTATING ||
            link->webhook->timeout_seconds <= DEFAULT_TIMEOUT_SECONDS)
            continue;
        count++;
        seconds += link->webhook->timeout_seconds * link->calls;
    }
    return count > 1 && seconds >= DEADLINE_SECONDS;
}

static void add_chain(DoctorReport *report, WebhookChainVec *chains, AdmissionRequest request,
                      Value event) {
    const DoctorEvidence *evidence = report->evidence;
    WebhookRefVec called = {0};
    for (size_t i = 0; i < evidence->webhooks.len; i++)
        if (doctor_would_call(evidence, &evidence->webhooks.items[i], &request))
            (void)VEC_PUSH(report->arena, &called, &evidence->webhooks.items[i]);
    bool was_seen = value_exists(event);
    WebhookChain all = {request, event, was_seen ? SEVERITY_ERROR : SEVERITY_NOTE},
                 open = {request, event, SEVERITY_WARNING, .only_open = true};
    add_links(report->arena, &all, &called);
    add_links(report->arena, &open, &called);
    if (!was_seen && raised_timeouts_collide(&all))
        all.severity = SEVERITY_WARNING;
    if (!was_seen && open.slowest && open.seconds >= DEADLINE_SECONDS)
        (void)VEC_PUSH(report->arena, chains, open);
    else if (all.slowest && all.seconds >= (was_seen ? SUSPECT_SECONDS : DEADLINE_SECONDS))
        (void)VEC_PUSH(report->arena, chains, all);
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

// The timeout that the fix gives to each webhook that has a longer one.
static int64_t fair_timeout(const WebhookChain *chain) {
    int64_t share = (SUSPECT_SECONDS - 1) / (chain->calls > 0 ? chain->calls : 1);
    return share > DEFAULT_TIMEOUT_SECONDS ? DEFAULT_TIMEOUT_SECONDS : share < 1 ? 1 : share;
}

static bool answered_slower_than(const DoctorWebhook *webhook, uint64_t limit_ms) {
    for (size_t i = 0; i < webhook->reviews.len; i++)
        if (proxy_was_answered(&webhook->reviews.items[i].answer) &&
            webhook->reviews.items[i].answer.elapsed_ms > limit_ms)
            return true;
    return false;
}

static const char *effect_of(const WebhookChain *chain) {
    if (chain->severity == SEVERITY_ERROR)
        return "such requests time out while these webhooks are slow, under either failurePolicy";
    if (chain->only_open)
        return "the API server gives up after 34 s, so if they all hang the request fails, "
               "although all of them are Ignore";
    return "the API server gives up after 34 s, so the request fails if each of them takes nearly "
           "all its time";
}

static void report_chain(DoctorReport *report, const WebhookChain *chain) {
    Arena *arena = report->arena;
    Str what = sample_describe(arena, &chain->request);
    DoctorFinding *finding =
        doctor_finding(report, chain->slowest, chain->severity,
                       "one %.*s can wait %d s for webhooks", STR_ARG(what), (int)chain->seconds);
    for (size_t i = 0; i < chain->links.len; i++) {
        const DoctorWebhook *webhook = chain->links.items[i].webhook;
        finding_evidence(
            finding, "%d s%s for %.*s (%s, in %.*s)", (int)webhook->timeout_seconds,
            chain->links.items[i].calls > 1 ? ", twice if a later webhook changes the object," : "",
            STR_ARG(webhook->name), doctor_webhook_kind(webhook), STR_ARG(webhook->configuration));
    }
    finding_event(finding, chain->event);
    finding_effect(finding, "%s", effect_of(chain));
    if (chain->severity == SEVERITY_NOTE)
        return;
    finding_fix(finding, "Lower the timeouts. A sound webhook answers in milliseconds:");
    for (size_t i = 0; i < chain->links.len; i++)
        if (chain->links.items[i].webhook->timeout_seconds > fair_timeout(chain))
            fix_patch_webhook(finding, chain->links.items[i].webhook, "timeoutSeconds",
                              value_int(fair_timeout(chain)));
    for (size_t i = 0; i < chain->links.len; i++) {
        const DoctorWebhook *webhook = chain->links.items[i].webhook;
        if (webhook->timeout_seconds > fair_timeout(chain) &&
            answered_slower_than(webhook, (uint64_t)fair_timeout(chain) * 1000 / 2))
            finding_withhold(finding,
                             "%.*s has just needed over half that time, so speed it up first.",
                             STR_ARG(webhook->name));
    }
}

// The worst chain comes first.
static int compare_chains(const void *left, const void *right) {
    const WebhookChain *a = left, *b = right;
    if (a->severity != b->severity)
        return a->severity < b->severity ? -1 : 1;
    if (a->seconds != b->seconds)
        return a->seconds > b->seconds ? -1 : 1;
    return (a->slowest > b->slowest) - (a->slowest < b->slowest);
}

// A slow webhook is in many chains. It is blamed only in the worst of them, since two findings
// would give it two different timeouts. `blamed` has a flag for each webhook of the evidence.
static void report_unless_blamed(DoctorReport *report, const WebhookChain *chain, bool *blamed) {
    const DoctorWebhook *first = report->evidence->webhooks.items;
    for (size_t i = 0; i < chain->links.len; i++)
        if (blamed[chain->links.items[i].webhook - first])
            return;
    for (size_t i = 0; i < chain->links.len; i++)
        blamed[chain->links.items[i].webhook - first] =
            chain->links.items[i].webhook->timeout_seconds > fair_timeout(chain);
    report_chain(report, chain);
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
    bool *blamed = ARENA_NEW(report->arena, bool, evidence->webhooks.len);
    if (!blamed || chains.len == 0)
        return;
    qsort(chains.items, chains.len, sizeof *chains.items, compare_chains);
    for (size_t i = 0; i < chains.len; i++)
        report_unless_blamed(report, &chains.items[i], blamed);
}

const DoctorCheck check_timeouts_add_up = {"timeouts-add-up", .of_cluster = run};

// The controller's metrics. docs/controller.md lists them.
#include "controller/background/internal.h"

#include "host/prometheus.h"

#define PREFIX "usher_controller_"

static size_t count_errors(const Catalog *catalog) {
    size_t count = 0;
    for (size_t i = 0; catalog && i < catalog->problems.len; i++)
        count += catalog->problems.items[i].is_error;
    return count;
}

static void add_policies(const Background *background, Buf *out) {
    const BackgroundPolicies *policies = &background->policies;
    size_t count = (policies->set ? policy_set_document_count(policies->set) : 0) +
                   (policies->native ? policy_set_document_count(policies->native) : 0);
    prometheus_add_gauge(out, PREFIX "policies", "Policies loaded.", (int64_t)count);
    prometheus_add_gauge(
        out, PREFIX "policy_errors", "Errors in policies, and kinds of them that cannot be listed.",
        (int64_t)(count_errors(policies->catalog) + count_errors(policies->native_catalog) +
                  background->sources.has_broken_files));
    prometheus_add_gauge(out, PREFIX "policies_current",
                         "1 if the last read of the policies succeeded.",
                         background->are_policies_current);
    prometheus_add_heading(out, PREFIX "old_engine_running", "gauge",
                           "1 while work is left to an adopted engine, which runs or may run.");
    unsigned left = background->old_engines.running | background->old_engines.unknown;
    for (size_t i = 0; policies->config && policy_engines[i]; i++)
        if (str_vec_has(&policies->config->adoption.engines, str_from(policy_engines[i]->name)))
            prometheus_add_sample(out, PREFIX "old_engine_running", "engine",
                                  policy_engines[i]->name, left >> i & 1);
}

enum {
    PASSES,
    FAILED_PASSES,
    QUEUE_DEPTH,
    QUEUE_DELAY,
    RECONCILER_METRIC_COUNT
};

static void measure_reconciler(const Background *background, const ReconcilerSlot *slot,
                               uint64_t out[RECONCILER_METRIC_COUNT]) {
    out[PASSES] = slot->passes;
    out[FAILED_PASSES] = slot->failed_passes;
    const ListLink *all = &background->scheduler.controllers;
    for (ListLink *link = all->next; link != all; link = link->next) {
        const Controller *controller = controller_of_link(link);
        if (controller->owner != slot)
            continue;
        uint64_t now = controller_now(controller);
        uint64_t due_at = size_min(kube_work_queue_next_due(&controller->queue), now);
        out[QUEUE_DEPTH] += kube_work_queue_due_count(&controller->queue, now);
        out[QUEUE_DELAY] = size_max(out[QUEUE_DELAY], (now - due_at) / 1000);
    }
}

static void add_reconcilers(const Background *background, Buf *out) {
    static const struct {
        const char *name, *type, *help;
    } metrics[RECONCILER_METRIC_COUNT] = {
        {PREFIX "reconciles_total", "counter", "Passes of a reconciler."},
        {PREFIX "reconcile_errors_total", "counter", "Passes that failed, and are tried again."},
        {PREFIX "queue_depth", "gauge", "Keys that are due, and wait for a pass."},
        {PREFIX "queue_delay_seconds", "gauge", "How long the oldest of those has waited."},
    };
    const ReconcilerSlot *slots = background->reconcilers;
    uint64_t values[BACKGROUND_MAX_RECONCILERS][RECONCILER_METRIC_COUNT] = {0};
    for (size_t i = 0; slots[i].type; i++)
        measure_reconciler(background, &slots[i], values[i]);
    for (size_t m = 0; m < RECONCILER_METRIC_COUNT; m++) {
        prometheus_add_heading(out, metrics[m].name, metrics[m].type, metrics[m].help);
        for (size_t i = 0; slots[i].type; i++)
            prometheus_add_sample(out, metrics[m].name, "reconciler", slots[i].type->name,
                                  values[i][m]);
    }
}

static void add_traffic(const Background *background, Buf *out) {
    static const char *const results[WRITE_RESULT_COUNT] = {"success", "conflict", "failure"};
    prometheus_add_heading(out, PREFIX "writes_total", "counter",
                           "Writes that were sent, apart from those of the Lease and of Events.");
    for (WriteResult result = 0; result < WRITE_RESULT_COUNT; result++)
        prometheus_add_sample(out, PREFIX "writes_total", "result", results[result],
                              background->writes[result]);
    size_t counts[KUBE_INFORMER_STATE_COUNT];
    kube_informer_count_states(background->client, counts);
    prometheus_add_heading(out, PREFIX "informers", "gauge", "Watches in each state.");
    for (KubeInformerState state = 0; state < KUBE_INFORMER_STATE_COUNT; state++)
        prometheus_add_sample(out, PREFIX "informers", "state", kube_informer_state_names[state],
                              counts[state]);
}

// `action` may be NULL.
static void add_policy_sample(Buf *out, const char *name, const PolicyActivity *activity,
                              const char *action, uint64_t value) {
    buf_printf(out, "%s{", name);
    prometheus_add_label(out, "policy", activity->name);
    buf_printf(out, ",kind=\"%s\"", activity->kind);
    if (action)
        buf_printf(out, ",action=\"%s\"", action);
    buf_printf(out, "} %llu\n", (unsigned long long)value);
}

static void add_activity(const ActivityTable *table, Buf *out) {
    static const char done[] = PREFIX "actions_total", previewed[] = PREFIX "previewed_actions",
                      problems[] = PREFIX "problems";
    const PolicyActivity *each = NULL;
    prometheus_add_heading(out, done, "counter", "Objects that a policy has written or deleted.");
    while ((each = activity_next(table, each)))
        for (BackgroundAction action = 0; action < BACKGROUND_ACTION_COUNT; action++)
            add_policy_sample(out, done, each, background_action_names[action], each->done[action]);
    prometheus_add_heading(out, previewed, "gauge",
                           "Objects that a policy in warn mode would have written or deleted.");
    while ((each = activity_next(table, each)))
        for (BackgroundAction action = 0; action < BACKGROUND_ACTION_COUNT; action++)
            if (each->previewed[action] > 0)
                add_policy_sample(out, previewed, each, background_action_names[action],
                                  each->previewed[action]);
    prometheus_add_heading(out, problems, "gauge", "What is failing for a policy.");
    while ((each = activity_next(table, each)))
        add_policy_sample(out, problems, each, NULL, each->problem_count);
}

void background_add_metrics(const Background *background, Buf *out) {
    prometheus_add_gauge(out, PREFIX "leader", "1 while this process holds the Lease.",
                         background_lease_time_left(background) > 0);
    prometheus_add_counter(out, PREFIX "lease_acquisitions_total",
                           "Times that this process has become the leader.",
                           background->acquisitions);
    add_policies(background, out);
    add_reconcilers(background, out);
    add_traffic(background, out);
    add_activity(&background->activity, out);
    for (const ReconcilerSlot *slot = background->reconcilers; slot->type; slot++)
        if (slot->self && slot->type->add_metrics)
            slot->type->add_metrics(slot->self, out);
}

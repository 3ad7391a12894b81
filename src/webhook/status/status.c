#include "webhook/status/status.h"

#include "host/clock.h"
#include "webhook/status/health.h"

static bool has_stuck_thread(const WebhookServer *server) {
    uint64_t now = clock_monotonic_millis();
    for (size_t i = 0; i < server->thread_count; i++)
        if (atomic_load(&server->threads[i]->last_tick) + LIMIT_STUCK_MILLIS < now)
            return true;
    const WebhookComponent *component = &server->options.component;
    return component->is_stuck && component->is_stuck(component->self);
}

static int answer_health(const Worker *worker, const WebhookRoute *route, Buf *out) {
    const WebhookServer *server = worker->server;
    const FactResolver *facts = server->options.facts;
    const WebhookComponent *component = &server->options.component;
    WebhookHealthCheck checks[5] = {
        {"ping"},
        {"threads", has_stuck_thread(server) ? "a thread has stopped answering" : NULL},
    };
    size_t count = 2;
    Buf notes = {0};
    if (route->kind == ROUTE_READYZ) {
        bool is_terminating = atomic_load(&server->state) != WEBHOOK_SERVING;
        if (facts) {
            fact_resolver_add_notes(facts, worker->number, &notes);
            const char *problem =
                fact_resolver_is_ready(facts) ? NULL : "the caches have not been filled";
            checks[count++] = (WebhookHealthCheck){"cluster", problem, buf_str(&notes)};
        }
        if (component->name)
            checks[count++] =
                (WebhookHealthCheck){component->name, component->problem(component->self)};
        checks[count++] =
            (WebhookHealthCheck){"shutdown", is_terminating ? "process is shutting down" : NULL};
    }
    int status = webhook_health_answer(route, checks, count, out);
    buf_free(&notes);
    return status;
}

static void add_reloads(const WebhookServer *server, Buf *out) {
    prometheus_add_heading(out, "usher_reloads_total", "counter", "Attempts to reload.");
    for (WebhookReloadKind kind = 0; kind < RELOAD_KINDS; kind++) {
        const ReloadCounts *counts = &server->reloads[kind];
        buf_printf(out, "usher_reloads_total{what=\"%s\",result=\"success\"} %llu\n",
                   webhook_reload_name(kind), (unsigned long long)atomic_load(&counts->successes));
        buf_printf(out, "usher_reloads_total{what=\"%s\",result=\"failure\"} %llu\n",
                   webhook_reload_name(kind), (unsigned long long)atomic_load(&counts->failures));
    }
    prometheus_add_heading(out, "usher_reload_failing", "gauge",
                           "1 while the last good version serves in place of a broken one.");
    for (WebhookReloadKind kind = 0; kind < RELOAD_KINDS; kind++)
        buf_printf(out, "usher_reload_failing{what=\"%s\"} %d\n", webhook_reload_name(kind),
                   atomic_load(&server->reloads[kind].is_stale));
}

static void add_admission_metrics(const WebhookServer *server, Buf *out) {
    prometheus_add_gauge(out, "usher_policies", "Policies loaded.",
                         (int64_t)atomic_load(&server->policy_count));
    prometheus_add_gauge(out, "usher_certificate_expiry_timestamp_seconds",
                         "When the serving certificate ends.",
                         atomic_load(&server->certificate_end));
    prometheus_add_gauge(out, "usher_body_bytes_in_flight", "Bytes set aside for large bodies.",
                         (int64_t)atomic_load(&server->reserved_bytes));
    prometheus_add_gauge(out, "usher_buffered_bytes",
                         "Bytes of heads, small bodies and replies that are part-way.",
                         (int64_t)atomic_load(&server->buffered_bytes));
    prometheus_add_gauge(out, "usher_reviews_waiting_for_registries",
                         "Reviews that wait for an answer about an image.",
                         (int64_t)atomic_load(&server->registry_waits));
    prometheus_add_heading(out, "usher_connections", "gauge",
                           "Open connections. Thread 0 has those that have sent no review.");
    for (size_t i = 0; i < server->thread_count; i++)
        buf_printf(out, "usher_connections{thread=\"%zu\"} %zu\n", i,
                   atomic_load(&server->threads[i]->connection_count));
    add_reloads(server, out);
    webhook_counters_write(out, server->counters, server->thread_count);
    decision_recorder_add_metrics(&server->options.decisions, out);
}

static void add_metrics(const Worker *worker, Buf *out) {
    const WebhookServer *server = worker->server;
    prometheus_add_heading(out, "usher_build_info", "gauge", "The version of usher.");
    buf_add_cstr(out, "usher_build_info{version=\"" USHER_VERSION "\"} 1\n");
    if (server->options.threads > 0)
        add_admission_metrics(server, out);
    if (server->options.facts)
        fact_resolver_add_metrics(server->options.facts, worker->number, out);
    if (server->options.images)
        image_resolver_add_metrics(server->options.images, out);
    const WebhookComponent *component = &server->options.component;
    if (component->name)
        component->add_metrics(component->self, out);
}

int webhook_status_answer(const Worker *worker, const WebhookRoute *route, Buf *out) {
    if (route->kind != ROUTE_METRICS)
        return answer_health(worker, route, out);
    add_metrics(worker, out);
    return 200;
}

// doctor/collect/cluster/metrics.c: reads the API server's admission counters. /metrics is parsed
// as a stream, because it is many megabytes long.
#include "base/number.h"
#include "doctor/collect/steps.h"

#define MAX_LINE (4 * KIB)

typedef struct {
    Arena *arena;
    DoctorMetrics *out;
    char line[MAX_LINE];
    size_t len;
    bool is_api_server; // one of the API server's own metrics has been seen
} MetricsReader;

static void read_line(MetricsReader *reader, Str line) {
    reader->is_api_server |= str_has_prefix(line, STR("apiserver_"));
    if (str_take_prefix(&line, STR("process_start_time_seconds "))) {
        if (!number_parse_double(line, &reader->out->process_start))
            reader->out->process_start = 0;
        return;
    }
    DoctorMetric metric;
    Str number;
    if (!str_take_prefix(&line, STR("apiserver_admission_")) ||
        !str_cut(line, '{', &metric.name, &line) || !str_has_prefix(metric.name, STR("webhook_")) ||
        str_has_suffix(metric.name, STR("_bucket")) ||
        !str_cut(line, '}', &metric.labels, &number) ||
        !number_parse_double(str_trim(number), &metric.value))
        return;
    metric.name = str_copy(reader->arena, metric.name);
    metric.labels = str_copy(reader->arena, metric.labels);
    (void)VEC_PUSH(reader->arena, &reader->out->counters, metric);
}

static bool on_piece(void *data, Str piece, Diag *diag) {
    (void)diag;
    MetricsReader *reader = data;
    while (piece.len) {
        Str part;
        bool ends_line = str_cut(piece, '\n', &part, &piece);
        size_t room = size_min(part.len, MAX_LINE - reader->len);
        memcpy(reader->line + reader->len, str_chars(part), room);
        reader->len += room;
        if (ends_line) {
            read_line(reader, (Str){reader->line, reader->len});
            reader->len = 0;
        }
    }
    return true;
}

static void on_end(void *data, const KubeReply *reply) {
    const MetricsReader *reader = data;
    KubeTarget url = {.resource = STR("the URL /metrics")};
    Str reason = kube_is_rbac_denial(reply)
                     ? kube_permission_advice(reader->arena, KUBE_ADVICE_BRIEF, "get", url)
                     : str_copy(reader->arena, str_from(reply->error.message));
    if (reply->ok && !reader->is_api_server)
        reason = STR("GET /metrics: the reply is not the API server's metrics");
    reader->out->fetch = reply->ok && reader->is_api_server ? (KubeFetchStatus){KUBE_FETCH_OK}
                                                            : kube_fetch_failed(reason);
}

static void read_metrics(DoctorCollector *collector, DoctorMetrics *out) {
    MetricsReader *reader = ARENA_NEW(collector->arena, MetricsReader, 1);
    if (!reader)
        return;
    reader->arena = collector->arena;
    reader->out = out;
    KubeRequest request = {.path = STR("/metrics"),
                           .accept = "text/plain",
                           .timeout_ms = PROBE_TIMEOUT_MS,
                           .stream = on_piece,
                           .stream_data = reader};
    kube_group_send(collector->group, collector->arena, &request, on_end, reader);
}

void collect_metrics_before(DoctorCollector *collector) {
    if (collector->evidence->webhooks.len)
        read_metrics(collector, &collector->evidence->metrics_before);
}

void collect_metrics_after(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    evidence->metrics_after.fetch = evidence->metrics_before.fetch;
    if (evidence->metrics_before.fetch.state == KUBE_FETCH_OK)
        read_metrics(collector, &evidence->metrics_after);
}

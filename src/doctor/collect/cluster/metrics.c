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
} MetricsReader;

static bool is_wanted(Str name) {
    return (str_has_prefix(name, STR("webhook_")) ||
            str_has_prefix(name, STR("match_condition_"))) &&
           !str_has_suffix(name, STR("_bucket"));
}

static void read_line(MetricsReader *reading, Str line) {
    if (str_take_prefix(&line, STR("process_start_time_seconds "))) {
        if (!number_parse_double(line, &reading->out->process_start))
            reading->out->process_start = 0;
        return;
    }
    DoctorMetric metric;
    Str number;
    if (!str_take_prefix(&line, STR("apiserver_admission_")) ||
        !str_cut(line, '{', &metric.name, &line) || !is_wanted(metric.name) ||
        !str_cut(line, '}', &metric.labels, &number) ||
        !number_parse_double(str_trim(number), &metric.value))
        return;
    metric.name = str_copy(reading->arena, metric.name);
    metric.labels = str_copy(reading->arena, metric.labels);
    (void)VEC_PUSH(reading->arena, &reading->out->counters, metric);
}

static bool on_piece(void *data, Str piece, Diag *diag) {
    (void)diag;
    MetricsReader *reading = data;
    while (piece.len) {
        Str part;
        bool ends_line = str_cut(piece, '\n', &part, &piece);
        size_t room = size_min(part.len, MAX_LINE - reading->len);
        memcpy(reading->line + reading->len, str_chars(part), room);
        reading->len += room;
        if (ends_line) {
            read_line(reading, (Str){reading->line, reading->len});
            reading->len = 0;
        }
    }
    return true;
}

static void on_end(DoctorCollector *collector, void *data, const KubeReply *reply) {
    const MetricsReader *reading = data;
    reading->out->fetch =
        reply->ok ? (KubeFetchStatus){KUBE_FETCH_OK}
        : reply->status == 403
            ? kube_fetch_failed(STR("needs get on the URL /metrics"))
            : kube_fetch_failed(str_copy(collector->arena, str_from(reply->error.message)));
}

static void read_metrics(DoctorCollector *collector, DoctorMetrics *out) {
    MetricsReader *reading = ARENA_NEW(collector->arena, MetricsReader, 1);
    if (!reading)
        return;
    reading->arena = collector->arena;
    reading->out = out;
    KubeRequest request = {.path = STR("/metrics"),
                           .accept = "text/plain",
                           .timeout_ms = PROBE_TIMEOUT_MS,
                           .stream = on_piece,
                           .stream_data = reading};
    collector_send(collector, &request, on_end, reading);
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

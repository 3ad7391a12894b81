// webhook/metrics.h: counting what the server does, and writing it in Prometheus's text format.
//
// Each thread has Counters that only it writes, so counting takes no lock and shares no cache line.
// Any thread may add them up. No label comes from a request, and policy names are limited in
// number.
#pragma once

#include "base/buf.h"
#include "policy/admit.h"
#include "webhook/route.h"

// For each thread. Further policies are counted together under this name, which none can have.
#define METRICS_MAX_POLICIES 2048
#define METRICS_OTHER_POLICIES "(other)"

typedef struct Counters Counters;

// Why a connection or a request was given up.
typedef enum {
    DROP_HANDSHAKE,
    DROP_SLOW_CLIENT,
    DROP_CONNECTION_LIMIT,
    DROP_BODY_MEMORY,
    DROP_REASONS,
} DropReason;

// NULL if there is no memory.
Counters *counters_new(void);
void counters_free(Counters *counters);

void count_response(Counters *counters, RouteKind route, int status);
void count_drop(Counters *counters, DropReason reason);

// For the two review routes.
void count_verdict(Counters *counters, RouteKind route, const Verdict *verdict, bool patched);
void count_latency(Counters *counters, RouteKind route, uint64_t nanos);

// Appends the sums over all the threads.
void metrics_add_counters(Buf *out, Counters *const *threads, size_t count);

// For other metrics: the two lines that introduce one, and a whole gauge with no labels.
void metrics_add_heading(Buf *out, const char *name, const char *type, const char *help);
void metrics_add_gauge(Buf *out, const char *name, const char *help, int64_t value);

// Appends `name="value"`, escaped.
void metrics_add_label(Buf *out, const char *name, Str value);

// webhook/status/metrics.h: counting what the server does, and writing it in Prometheus's text
// format.
//
// Each thread has WebhookCounters that only it writes, so counting takes no lock and shares no
// cache line. Any thread may add them up. No label comes from a request, and policy names are
// limited in number.
#pragma once

#include "host/prometheus.h"
#include "policy/result.h"
#include "webhook/http/route.h"

// Each thread counts this many policies by name. Further policies are counted together, under a
// name that no policy can have.
#define METRICS_MAX_POLICIES 2048
#define METRICS_OTHER_POLICIES "(other)"

typedef struct WebhookCounters WebhookCounters;

// Why a connection or a request was given up.
typedef enum {
    DROP_HANDSHAKE,
    DROP_SLOW_CLIENT,
    DROP_CONNECTION_LIMIT,
    DROP_BODY_MEMORY,
    DROP_REASONS,
} WebhookDropReason;

// NULL if there is no memory.
WebhookCounters *webhook_counters_new(void);
void webhook_counters_free(WebhookCounters *counters);

void webhook_count_response(WebhookCounters *counters, WebhookRouteKind route, int status);
void webhook_count_drop(WebhookCounters *counters, WebhookDropReason reason);

// Once for each binding that matched a review.
void webhook_count_policy(WebhookCounters *counters, const PolicySummary *summary);

// For the two review routes.
void webhook_count_verdict(WebhookCounters *counters, WebhookRouteKind route, bool allowed,
                           bool patched);
void webhook_count_latency(WebhookCounters *counters, WebhookRouteKind route, uint64_t nanos);

// Appends the sums over all the threads.
void webhook_counters_write(Buf *out, WebhookCounters *const *threads, size_t count);

// webhook/http/route.h: what a request's target asks for.
#pragma once

#include "base/str.h"

typedef enum {
    ROUTE_MUTATE,
    ROUTE_VALIDATE,
    ROUTE_HEALTHZ,
    ROUTE_LIVEZ,
    ROUTE_READYZ,
    ROUTE_METRICS,
    ROUTE_UNKNOWN,
    ROUTE_KINDS,
} WebhookRouteKind;

// The strings point into the target.
typedef struct {
    WebhookRouteKind kind;
    Str path, query;
    Str detail; // after a second slash: a group of policies, or one health check
} WebhookRoute;

WebhookRoute webhook_route_parse(Str target);

// Gives the next value of the parameter `key`, and moves *query past it. Nothing is unescaped.
MUST_USE bool webhook_query_next(Str *query, const char *key, Str *value);

// The `?timeout=` that the API server adds to a review, as a Go duration such as 10s. It is 0 if
// the parameter is missing, malformed, or less than a millisecond.
uint64_t webhook_route_timeout_millis(const WebhookRoute *route);

// "mutate", "readyz", "unknown".
const char *webhook_route_name(WebhookRouteKind kind);

static inline bool webhook_route_is_review(WebhookRouteKind kind) {
    return kind == ROUTE_MUTATE || kind == ROUTE_VALIDATE;
}

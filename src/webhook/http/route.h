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

// "mutate", "readyz", "unknown".
const char *webhook_route_name(WebhookRouteKind kind);

static inline bool webhook_route_is_review(WebhookRouteKind kind) {
    return kind == ROUTE_MUTATE || kind == ROUTE_VALIDATE;
}

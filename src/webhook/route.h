// webhook/route.h: what a request's target asks for.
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
} RouteKind;

// The strings point into the target.
typedef struct {
    RouteKind kind;
    Str path, query;
    Str detail; // after a second slash: a group of policies, or one health check
} Route;

Route route_find(Str target);

// "mutate", "readyz", "unknown".
const char *route_name(RouteKind kind);

static inline bool route_is_review(RouteKind kind) {
    return kind == ROUTE_MUTATE || kind == ROUTE_VALIDATE;
}

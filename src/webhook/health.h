// webhook/health.h: /healthz, /livez and /readyz, in kube-apiserver's format.
#pragma once

#include "base/buf.h"
#include "webhook/route.h"

typedef struct {
    const char *name;
    const char *problem; // NULL if all is well
    Str notes;           // whole lines, shown after its own
} HealthCheck;

// Appends the body, and gives the HTTP status. Knows `?verbose`, `?exclude=NAME` and `/NAME`.
int health_answer(const Route *route, const HealthCheck *checks, size_t count, Buf *out);

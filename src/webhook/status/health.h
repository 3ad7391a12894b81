// webhook/status/health.h: /healthz, /livez and /readyz, in kube-apiserver's format.
#pragma once

#include "base/buf.h"
#include "webhook/http/route.h"

typedef struct {
    const char *name;
    const char *problem; // NULL if all is well
    Str notes;           // whole lines, shown after the check's own line
} WebhookHealthCheck;

// Appends the body, and gives the HTTP status. It supports `?verbose`, `?exclude=NAME` and `/NAME`.
int webhook_health_answer(const WebhookRoute *route, const WebhookHealthCheck *checks, size_t count,
                          Buf *out);

// webhook/status/status.h: answers the health routes and /metrics, on any thread.
#pragma once

#include "webhook/http/worker.h"

// Appends the body, and gives the HTTP status.
int webhook_status_answer(const Worker *worker, const WebhookRoute *route, Buf *out);

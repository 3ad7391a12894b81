// webhook/status/status.h: the server's account of itself: the health routes and /metrics. For any
// thread.
#pragma once

#include "webhook/http/worker.h"

// Appends the body, and gives the HTTP status.
int webhook_status_answer(const Worker *worker, const WebhookRoute *route, Buf *out);

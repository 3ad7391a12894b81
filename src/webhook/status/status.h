// webhook/status/status.h: the server's account of itself: the health routes and /metrics. For any
// thread.
#pragma once

#include "webhook/http/worker.h"

// Appends the body, and gives the HTTP status.
int status_answer(const WebhookServer *server, const WebhookRoute *route, Buf *out);

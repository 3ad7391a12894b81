// webhook/status.h: the server's account of itself: the health routes and /metrics. For any thread.
#pragma once

#include "webhook/worker.h"

// Appends the body, and gives the HTTP status.
int status_answer(const Server *server, const Route *route, Buf *out);

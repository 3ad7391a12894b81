// webhook/http/memory_budget.h: the memory that all requests share: for large bodies, for the other
// buffers of connections, and for evaluating a costly review.
//
// Memory for a large body is reserved in full before the body is read, so half-read bodies never
// wait for each other. A body that does not fit stays in the kernel's buffers and at its sender.
#pragma once

#include "webhook/http/connection.h"

// Reserves memory for the request's body: its length, or --max-body if it is chunked. If that does
// not fit, the worker is woken when another request releases memory.
MUST_USE bool memory_budget_reserve(Connection *connection);

void memory_budget_release(Connection *connection);

// Whether a request on any thread is waiting for body memory.
bool memory_budget_has_waiters(const WebhookServer *server);

// Whether more than half is in use of something that the connection holds while its review waits:
// the memory for large bodies or for buffers, or the connections that may carry reviews.
bool memory_budget_is_scarce(const Connection *connection);

// Counts what the connection keeps between events, beyond its reservation: parts of requests, and
// a reply that the client has not read. False if that amount has grown and the total is too high.
bool memory_budget_count_buffers(Connection *connection);

// Whether a reply of this size could be buffered, should the client be slow to read it.
bool memory_budget_fits_reply(const Connection *connection, size_t size);

// Empties the worker's arena and raises its cap from `thread_memory` to `request_memory`, after
// waiting for any other worker that has done so. False, with nothing done, if the cap is that high
// already.
MUST_USE bool memory_budget_enlarge_arena(Worker *worker);

// Call it after every run of a review. It empties the arena, and undoes any enlargement.
void memory_budget_reset_arena(Worker *worker);

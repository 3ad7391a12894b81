// webhook/http/memory_budget.h: the memory that all requests share: for large bodies, for what else
// connections hold, and for judging a costly review.
//
// A large body takes its whole share before it is read, so half-read bodies never wait on each
// other. One that finds no room stays in the kernel's buffers and at its sender.
#pragma once

#include "webhook/http/connection.h"

// Takes the share that the connection's request needs: its length, or for a chunked body the most
// that a body may have. If there is no room, its worker will be rung when there may be.
MUST_USE bool memory_budget_reserve(Connection *connection);

void memory_budget_release(Connection *connection);

// Whether a request on any thread is waiting for room.
bool memory_budget_has_waiters(const WebhookServer *server);

// Counts what the connection keeps between events, beyond its share: parts of requests, and a
// reply that the client has yet to take. False if that has grown, and there is no room for it.
bool memory_budget_count_buffers(Connection *connection);

// Whether a reply could be kept if the client were slow to take it.
bool memory_budget_fits_reply(const Connection *connection, size_t size);

// Empties the worker's arena and raises its cap from `thread_memory` to `request_memory`, after
// waiting for any other worker that has done so. False, with nothing done, if that is no higher.
MUST_USE bool memory_budget_enlarge_arena(Worker *worker);

// After every run of a review: empties the arena, and ends its enlargement.
void memory_budget_reset_arena(Worker *worker);

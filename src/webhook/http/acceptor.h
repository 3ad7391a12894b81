// webhook/http/acceptor.h: what only the acceptor thread does: accepting connections, and choosing
// a worker for each.
#pragma once

#include "webhook/http/worker.h"

// Starts watching the server's listeners. Call it before the acceptor's thread starts.
MUST_USE bool acceptor_open(Worker *acceptor, Diag *diag);

// Accepts again, after a pause at the limit of new connections or of file descriptors.
void acceptor_resume(Worker *acceptor);

// Accepts what is already queued, so that no client gets a reset, and stops listening.
void acceptor_close(Worker *acceptor);

// Gives the worker with the fewest connections, and counts one more for it. NULL if
// --max-connections has been reached.
Worker *acceptor_choose_worker(Worker *acceptor);

// webhook/http/acceptor.h: what only the door does: accepting connections, and choosing a worker
// for each.
#pragma once

#include "webhook/http/worker.h"

// Before its thread starts. It watches the server's listeners.
MUST_USE bool acceptor_open(Worker *acceptor, Diag *diag);

// Accepts again, after a pause for want of a vacancy or of file descriptors.
void acceptor_resume(Worker *acceptor);

// Accepts what is already queued, so that nobody is reset, and stops listening.
void acceptor_close(Worker *acceptor);

// The worker with the fewest connections, which now counts one more. NULL at the limit.
Worker *acceptor_choose_worker(Worker *acceptor);

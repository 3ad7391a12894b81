// webhook/door.h: what only the door does: accepting connections, and choosing a worker for each.
#pragma once

#include "webhook/worker.h"

// Before its thread starts. It watches the server's listeners.
MUST_USE bool door_open(Worker *door, Diag *diag);

// Accepts again, after a pause for want of a vacancy or of file descriptors.
void door_resume(Worker *door);

// Accepts what is already queued, so that nobody is reset, and stops listening.
void door_close(Worker *door);

// The worker with the fewest connections, which now counts one more. NULL at the limit.
Worker *door_choose_worker(Worker *door);

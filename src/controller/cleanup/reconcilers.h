// controller/cleanup/reconcilers.h: deletes the objects that scan/cleanup.h says are to go.
#pragma once

#include "controller/background/background.h"

// Runs each deleting policy on its schedule. A run lists the objects from the API server, so the
// reconciler holds none of them between runs.
extern const BackgroundReconciler deleting_reconciler;

// Watches the objects that have the TTL label, of the resources that the options list.
extern const BackgroundReconciler ttl_reconciler;

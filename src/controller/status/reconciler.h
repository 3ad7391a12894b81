// controller/status/reconciler.h: says in the cluster how each policy is doing.
//
//   objects.c   the status of adopted objects, and the CRDs that templates call for
//   summary.c   the ConfigMap NAME-status
//   events.c    Events for sources that do not load, and for background work that fails
#pragma once

#include "controller/background/background.h"

extern const BackgroundReconciler status_reconciler;

// controller/registration/writer.h: the last steps of the registration reconciler, which write the
// two webhook configurations. If a write is refused, they find out which bound policies are the
// cause (controller/registration/refusal.h), and a new pass registers all the others.
#pragma once

#include "controller/registration/reconciler.h"

// Before planning: puts into the pass what an earlier pass has found out about a refusal, as long
// as that still holds.
void registration_recall_refusals(RegistrationReconciler *self);

// The first of the steps. The server must have the planned groups already.
ReconcileResult registration_write(RegistrationReconciler *self);

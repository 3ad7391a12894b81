// controller/registration/refusal_report.h: tells people what could not be registered, and why.
#pragma once

#include "controller/registration/reconciler.h"

// For the annotation. Empty if all the bound policies were accepted in some form.
RegistrationRefusal refusal_summary(Arena *arena, const RefusedWrite *refused);

// At the end of a pass. Logs each refusal that is new, and creates an Event for it on the source of
// the binding. If a whole configuration cannot be written, the Event is on NAME-config.
void refusal_report(RegistrationReconciler *self);

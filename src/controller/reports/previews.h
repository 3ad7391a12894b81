// controller/reports/previews.h: lets a reconciler list in the reports what a policy in warn mode
// would have done. Without --reports these do nothing. They never block.
//
// A preview outlasts a restart, and goes by itself when its policy changes, goes or leaves warn
// mode.
#pragma once

#include "controller/background/background.h"

// Sets the policy's one preview about `subject`, such as "it would be deleted". An empty message
// withdraws it. The message must hold no value of a Secret.
void reports_note_preview(Background *background, const Policy *policy, KubeObjectRef subject,
                          Str message);

// Withdraws those of the policy's previews that have not been noted since the last sweep. Call it
// when the policy has been run on all objects.
void reports_sweep_previews(Background *background, const Policy *policy);

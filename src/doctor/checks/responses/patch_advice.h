// doctor/checks/responses/patch_advice.h: the wording for a patch that does not apply.
#pragma once

#include "doctor/findings.h"

#define BAD_PATCH_SUMMARY "its patch does not apply to the object that it was sent"

// Sets the finding's effect and fix. `error` is from the API server, or from data/patch.h, which
// uses the same wording.
void advise_on_patch(DoctorFinding *finding, Str error, bool is_delete);

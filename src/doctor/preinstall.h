// doctor/preinstall.h: checks that a policy asks for, because its effect rests on something else in
// the cluster. They only read, and make access reviews.
#pragma once

#include "doctor/findings.h"
#include "kube/session.h"
#include "policy/set.h"

// Of a policy. Its value is the id of a check.
#define PREINSTALL_CHECK_ANNOTATION "usher.internal/check"

// Runs those that the policies name, as if these were in force. *out lives in `arena`, and holds
// only warnings, and what could not be checked. `now` is seconds since 1970.
MUST_USE bool doctor_preinstall_check(Arena *arena, KubeSession *session, const PolicySet *policies,
                                      const DoctorOptions *options, int64_t now, DoctorReport **out,
                                      Diag *diag);

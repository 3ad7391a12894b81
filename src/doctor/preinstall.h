// doctor/preinstall.h: the checks that `usher install` runs on behalf of policies whose effect
// depends on something else in the cluster. They use only reads and access reviews.
#pragma once

#include "doctor/findings.h"
#include "kube/session.h"
#include "policy/set.h"

// An annotation on a policy. Its value is the id of the check to run.
#define PREINSTALL_CHECK_ANNOTATION "usher.internal/check"

// Runs the checks that the policies name, as if the policies were already in force. *out lives in
// `arena`, and holds only warnings and checks that could not be made. `now` is seconds since 1970.
MUST_USE bool doctor_preinstall_check(Arena *arena, KubeSession *session, const PolicySet *policies,
                                      const DoctorOptions *options, int64_t now, DoctorReport **out,
                                      Diag *diag);

// doctor/causes.h: groups the findings that have one cause. A check looks at one webhook at a time,
// but the webhooks of one server fail together, and the reader should hear of that once.
#pragma once

#include "doctor/findings.h"

// Each item is the findings of one cause, and is never empty.
typedef VEC(DoctorFindingVec) DoctorCauseVec;

// Findings share a cause if they have the same id, severity and summary, and their webhooks call
// the same host and port. The most severe causes come first. The result lives in `arena`.
DoctorCauseVec doctor_causes(Arena *arena, const DoctorFindingVec *findings);

// controller/cleanup/schedule.h: from when a deleting policy's next run is counted.
#pragma once

#include "controller/background/state.h"

// For each policy: its `schedule`, and `since`, the time after which the next run is due.
#define SCHEDULE_SECTION STR("deleting")

// *since starts as the present. `source` is from background_policy_source. It may block.
MUST_USE bool schedule_find_since(Arena *arena, KubeSession *session, const StateStore *state,
                                  const Policy *policy, KubeObjectRef source, int64_t *since,
                                  Diag *diag);

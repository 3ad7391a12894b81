// webhook/decisions/events.h: `--decision-events`, which turns decisions into Events on the
// workload of the reviewed object. The aggregator limits them, and writes them later.
#pragma once

#include "kube/event_series.h"
#include "webhook/decisions/decision.h"

typedef VEC(KubeOccurrence) KubeOccurrenceVec;

// One for each binding and type of decision. There are none for a dry run, which must have no side
// effect, or for a request about an Event, which could lead to another without end. Pure; the
// caller checks the arena.
KubeOccurrenceVec decision_events(Arena *arena, const ReviewDecisions *review);

// doctor/samples/subresources.h: the subresources that real traffic writes to, and the objects that
// their requests carry. It does no I/O.
#pragma once

#include "doctor/samples/sample.h"

// The dotted path to the replica count that the kind's /scale changes. Empty if it has no /scale.
Str subresource_replicas_path(const DoctorEvidence *evidence, const KindInfo *kind);

// Up to `most` kinds that have `subresource`, and for which the rules cover `covered`. That is
// either the subresource itself, or "" for updates of the kind's main resource. `subresource` is
// "scale", "status", "eviction" or "binding".
SampleTargetVec subresource_targets(Arena *arena, const DoctorEvidence *evidence, MatchRules rules,
                                    const char *subresource, const char *covered, size_t most);

// Whether a request to the subresource carries a Scale, an Eviction or a Binding.
static inline bool subresource_has_own_kind(Str subresource) {
    return str_is_one_of(subresource, "scale eviction binding");
}

// The object that a request to the target carries. Unless the subresource has its own kind, that is
// `parent` itself.
Value subresource_object(Arena *arena, const DoctorEvidence *evidence, const SampleTarget *target,
                         Value parent);

// policy/eval/confinement.h: keeps what a namespaced policy can learn inside its namespace.
//
// Whoever writes such a policy may have no rights anywhere else, and usher's caches hold what every
// policy needs. So each question is tested here, whatever function of whatever dialect asks it.
#pragma once

#include "k8s/match.h"

// Fails unless the lookup reads namespaced objects in `namespace_name`.
Fact confinement_check_lookup(const Matcher *matcher, Arena *arena, Str namespace_name,
                              const CelLookup *lookup);

// Fails unless the `spec` of a SubjectAccessReview asks about such objects, or that Namespace.
Fact confinement_check_review(const Matcher *matcher, Arena *arena, Str namespace_name, Value spec);

// install/exposure.h: warns of policies that read confidential objects, when anybody may send usher
// a review and learn from the reply what those policies have read. Pure.
#pragma once

#include "install/installation.h"

// Appends a warning for each bound policy that reads Secrets, by a lookup or as params, or has a
// lookup whose text does not show that it stays in the request's namespace. Appends nothing if the
// installation limits who can send reviews. Fails only if the arena is full.
MUST_USE bool exposure_warn(Arena *arena, const Installation *installation, const PolicySet *set,
                            DiagVec *out, Diag *diag);

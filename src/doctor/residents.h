// doctor/residents.h: stored objects that show what webhooks do to real work: those of the
// namespace that was asked about, or else of any. steps/residents.c fetches them; never a Secret.
#pragma once

#include "doctor/sample.h"

typedef struct {
    KindInfo kind;
    Fetched objects; // a list; of a long one, the first part
} ResidentKind;

struct Residents {
    VEC(ResidentKind *) kinds;
};

// NULL if they were not asked for.
const Fetched *residents_find(const Evidence *evidence, Gvk gvk);

// The first namespaced thing that the rules cover, in any scope. False if there is none.
bool residents_target(Arena *arena, const Evidence *evidence, const MatchCriteria *criteria,
                      SampleTarget *out);

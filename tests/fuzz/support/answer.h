// support/answer.h: the review path as a server runs it, with checks on all that it gives.
#pragma once

#include "offline/file_view.h"
#include "policy/review.h"

typedef struct {
    const PolicySet *set;
    const FileCluster *cluster;
    bool has_unreadable_namespace; // so a request may rightly get an error instead of a verdict
} Engine;

// Documents that are not policies are the objects of the cluster.
MUST_USE bool engine_load(Arena *arena, const NodeVec *documents, int release, Engine *out,
                          Diag *diag);

// Appends the reply, or why there is none, to `outcome`. Says whether the request was allowed.
bool require_sound_answer(Arena *arena, const Engine *engine, Str body, const AdmitOptions *options,
                          Buf *outcome);

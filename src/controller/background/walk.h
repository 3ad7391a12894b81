// controller/background/walk.h: goes through the stored objects of some kinds, by lists from the
// API server. It holds one page, and can be left and taken up again in a later pass.
#pragma once

#include "controller/background/served.h"
#include "kube/session.h"

// Start from {0}. It must not move while it is in progress.
typedef struct {
    const ServedKindVec *kinds; // NULL unless it is in progress

    // Private.
    size_t kind_index, item_index;
    KubeListPager pager;
    Value page;
} ObjectWalk;

// What the arguments point at must last until the walk has ended.
void object_walk_start(ObjectWalk *walk, const ServedKindVec *kinds, Str label_selector);

typedef enum {
    WALK_OBJECT,
    WALK_END,
    WALK_FAILED, // *kind could not be listed; the next call lists it again from the start
} WalkStep;

// Gives the same object until object_walk_advance is called. It may block.
WalkStep object_walk_peek(ObjectWalk *walk, KubeSession *session, const ServedKind **kind,
                          Value *object, Diag *diag);

void object_walk_advance(ObjectWalk *walk);
void object_walk_skip_kind(ObjectWalk *walk);
void object_walk_end(ObjectWalk *walk);

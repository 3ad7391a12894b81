// controller/policies/handler.h: the two things that a request can ask of the controlling thread:
// to read the ConfigMaps afresh, since its group is unknown; and to check a ConfigMap for the
// guard.
//
// Both are rare, so the inbox has a lock. An errand belongs to that thread until it is answered.
#pragma once

#include "base/linked_list.h"
#include "controller/policies/validator.h"
#include "facts/resolver.h"

#include <stdatomic.h>

#define ERRAND_KEY "errand"

typedef struct Errand Errand;

// Set the first four members, and zero the rest.
typedef struct {
    KubeClient *client;
    FactResolver *live;
    ControlQueue *queue;
    void (*arrived)(void *data); // on the loop
    void *data;

    // Half is for the ConfigMaps that wait, and half for checking one. Set before the first post.
    size_t memory;

    // Private.
    ListLink inbox, taken, checking;
    atomic_size_t open_count, open_bytes;
} Errands;

// ---- On a request's thread ----

// `config_map` is copied, or absent. NULL if too many are open, or memory has run out.
Errand *errands_post(Errands *errands, ControlCaller *caller, Value config_map);

// NULL until it has been answered. Without a ConfigMap the finding is empty.
const GuardFinding *errand_answer(const Errand *errand, ControlCaller *caller);

// ---- On the controlling thread ----

void errands_open(Errands *errands);

// After the request threads have ended. The loop must run once more.
void errands_close(Errands *errands);

// Call it before reading the ConfigMaps, and errands_answer afterwards, whether or not that worked.
// If it did not, `catalog` is NULL.
void errands_take(Errands *errands);
void errands_answer(Errands *errands, const Catalog *catalog, Value config_maps);

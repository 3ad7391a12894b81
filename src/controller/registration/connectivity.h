// controller/registration/connectivity.h: finds out whether the API server can reach usher, by dry
// runs that the guard answers. It belongs to the controlling thread.
#pragma once

#include "kube/client.h"

// Set the first four members, and zero the rest.
typedef struct {
    KubeClient *client;
    Str namespace_name;
    void (*changed)(void *data); // after a success, and after the first failure in a row
    void *data;

    unsigned failures;                 // in a row
    uint64_t wanted_since, arrived_at; // by the loop's clock; 0 for not so

    // Private.
    uv_timer_t timer;
    KubeCall *call;
    char token[17];
    bool has_complained;
} Prober;

void prober_open(Prober *prober);
void prober_close(Prober *prober); // the loop must run once more

// While it is wanted, it keeps trying until a probe arrives.
void prober_want(Prober *prober, bool is_wanted);

// Whether one arrived a moment ago.
bool prober_has_proof(const Prober *prober);

// controller/herald.h: tells the owners of ConfigMaps what is wrong with them, in the log and
// as Events. An Event's name follows from its text, so all replicas together make it once.
// It belongs to the controlling thread.
#pragma once

#include "kube/client.h"
#include "source/catalog.h"

// Set the first two members, and zero the rest.
typedef struct {
    KubeClient *client;
    Str namespace_name;

    // Private.
    Arena arena;
    Value told;   // a map from the names of the last Events
    Value events; // a list
    size_t sent;
    KubeCall *call;
} Herald;

// Passes over what it was told the last time. `config_maps` is a list of those that are named.
void herald_tell(Herald *herald, const SourceProblemVec *problems, Value config_maps);

void herald_close(Herald *herald);

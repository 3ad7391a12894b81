// controller/reports/fact_changes.h: finds the evaluations that have read something that has since
// changed: a Namespace, a param or a looked-up object. Pure.
//
// An evaluation's reads are a list of hashes, and the changes are a set of the same hashes. So a
// change concerns only the objects whose evaluation asked for that object, or for a list that could
// hold it.
#pragma once

#include "data/build.h"
#include "k8s/kinds.h"

// Past this many, a change counts as one to every object of its kind.
#define MAX_FACT_CHANGES 10000

// Start from {0}.
typedef struct {
    uint64_t sequence; // counts all changes; an evaluation notes it before it begins
    Arena arena;
    MapBuilder sequences; // from a hash to the number of its last change
} FactChanges;

// Adds a read to the set `reads`. An empty name stands for a list, and then an empty namespace for
// all namespaces.
void fact_reads_add(MapBuilder *reads, Gvk kind, Str namespace_name, Str name);

// The reads as a list, or absent if there are none.
Value fact_reads_finish(const MapBuilder *reads);

// `key` is as in KubeInformerOptions.on_change.
void fact_changes_add(FactChanges *changes, Gvk kind, Str key);

bool fact_changes_is_empty(const FactChanges *changes);

// Whether one of `reads` has changed since `sequence` was `read_at`.
bool fact_changes_affect(const FactChanges *changes, Value reads, uint64_t read_at);

void fact_changes_clear(FactChanges *changes);

// policy/export.h: writes the selectors and excluded namespaces of PolicyOptions into native
// bindings, for output that the API server is to enforce without usher.
#pragma once

#include "policy/set.h"

typedef struct {
    Value namespaces, objects;
} ExportSelectors;

MUST_USE bool export_read_selectors(Arena *arena, const PolicyOptions *options,
                                    ExportSelectors *out, Diag *diag);

// Gives `binding` itself if the selectors have no terms.
Value export_narrow_binding(Arena *arena, const ExportSelectors *selectors, Value binding);

// Narrows a namespaceSelector, so that it leaves out the Namespaces in the list `names`.
Value export_exclude_namespaces(Arena *arena, Value selector, Value names);

// k8s/error_list.h: several errors as one text, as Kubernetes writes them: each once, and within
// brackets if there is more than one.
#pragma once

#include "data/build.h"

typedef struct {
    MapBuilder seen;
} ErrorList;

static inline ErrorList error_list_make(Arena *arena) {
    return (ErrorList){{.arena = arena}};
}

// Borrows the text.
void error_list_add(ErrorList *errors, Str error);

// Empty if there are none.
Str error_list_text(const ErrorList *errors);

// k8s/error_list.h: joins several errors into one text, as Kubernetes' aggregate errors do: each
// error once, and within brackets if there is more than one.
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

// Gives an empty string if there are no errors.
Str error_list_text(const ErrorList *errors);

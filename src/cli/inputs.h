// cli/inputs.h: reads the manifests and reviews that a command is given, one file at a time, so
// that memory does not grow with their number and one bad file does not hide the others.
#pragma once

#include "data/node.h"

typedef struct {
    Node document; // has an apiVersion and a kind
    Str file;
    size_t line;
} InputDocument;

// The arguments of these callbacks are valid only during the call.
typedef struct {
    void *self;
    bool (*input)(void *self, const InputDocument *input); // false stops the reading
    void (*error)(void *self, Str file, const Diag *diag);
    void (*warning)(void *self, const Diag *diag);
} InputHandler;

// `paths` are files, folders, or "-" for standard input. `arena` holds the lists of files.
void inputs_read(Arena *arena, const StrVec *paths, const InputHandler *handler);

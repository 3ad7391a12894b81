// doctor/checks/remedy.h: commands that several checks print.
#pragma once

#include "doctor/checkpoint.h"
#include "doctor/findings.h"

// One operation of a JSON Patch. `value` may be absent.
Value remedy_operation(Arena *arena, const char *op, Str path, Value value);

// The command that applies a list of operations to a cluster-scoped object.
void remedy_patch(Finding *finding, Value document, Value operations);

// The command that sets something within the rules of the checkpoint's webhook or policy.
// `pointer` starts at the list: "/0/resources", or "/-" to append.
void remedy_set_in_rules(Finding *finding, const Checkpoint *checkpoint, Str pointer, Value value);

// The command that appends to a list of the hook's, which need not exist yet.
void remedy_append(Finding *finding, const Hook *hook, const char *path, Value item);

// An entry of matchExpressions that leaves out these namespaces.
Value remedy_exclusion(Arena *arena, const StrVec *namespaces);

// The image of the hook's first pod in brackets, after a space; or empty. `hook` may be NULL.
Str remedy_image(Arena *arena, const Hook *hook);

// "a, b, c and 4 more".
Str remedy_names(Arena *arena, const StrVec *names);

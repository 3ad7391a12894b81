// doctor/checks/fixes.h: commands that several checks print.
#pragma once

#include "doctor/evidence/admitter.h"
#include "doctor/findings.h"

// One operation of a JSON Patch. `value` may be absent.
Value fix_patch_operation(Arena *arena, const char *op, Str path, Value value);

// The command that applies a list of operations to a cluster-scoped object.
void fix_patch_object(DoctorFinding *finding, Value document, Value operations);

// The command that sets something within the rules of the checkpoint's webhook or policy.
// `pointer` starts at the list: "/0/resources", or "/-" to append.
void fix_set_in_rules(DoctorFinding *finding, const DoctorAdmitter *checkpoint, Str pointer,
                      Value value);

// The command that appends to a list of the hook's, which need not exist yet.
void fix_append_to_webhook(DoctorFinding *finding, const DoctorWebhook *hook, const char *path,
                           Value item);

// An entry of matchExpressions that leaves out these namespaces.
Value fix_namespace_exclusion(Arena *arena, const StrVec *namespaces);

// The image of the hook's first pod in brackets, after a space; or empty. `hook` may be NULL.
Str fix_describe_image(Arena *arena, const DoctorWebhook *hook);

// "a, b, c and 4 more".
Str doctor_join_names(Arena *arena, const StrVec *names);
